"""The calls that record numbers. Each only adds to the buffer, and none raises."""

from __future__ import annotations

import struct
from bisect import bisect_left
from collections.abc import Callable, Mapping
from time import monotonic_ns, sleep

from rlmonitor.client import guard
from rlmonitor.client.buffer import BUFFER, Histogram
from rlmonitor.client.values import flatten, require_number, to_name, to_number, to_plain, to_step
from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.histogram import BUCKET_BOUNDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Keys = tuple[str, ...]
_INFINITY = float("inf")
_ROW_OVERHEAD_BYTES = 200
_WAKE_BYTES = limits.BUFFERED_STEP_BYTES // 16
_YIELD_BYTES = limits.BUFFERED_STEP_BYTES // 2
_REMEMBERED_LAYOUTS = 256

# Keys that were last logged with plain numbers alone. Their rows share one tuple, and are packed in one call.
_layouts: dict[Keys, tuple[Keys, Callable[..., bytes]]] = {}


def log(values: Mapping[str, Any], step: int | None = None) -> None:
    """Records a step's scalars. `step` defaults to the last one plus 1.

    A value that is no number costs only its key. Reading a tensor on a device waits for it, as `.item()` does.
    """
    try:
        if step is not None and (type(step) is not int or abs(step) >= limits.STEP_MAGNITUDE):
            step = to_step(step)
        try:
            keys, pack = _layouts[tuple(values)]
            row, size = pack(*values.values()), _ROW_OVERHEAD_BYTES
        except Exception:
            keys, row = _convert(values)
            size = _ROW_OVERHEAD_BYTES + 8 * len(row)  # its keys may be its own
        if not BUFFER.attended:
            BUFFER.attend()
        with BUFFER.lock:
            BUFFER.last_step = step = BUFFER.last_step + 1 if step is None else step
            held = BUFFER.step_bytes + size + len(row)
            if keys and held <= limits.BUFFERED_STEP_BYTES:
                BUFFER.steps.append((step, monotonic_ns(), keys, row))
                BUFFER.step_bytes = held
        if held > _WAKE_BYTES:
            _relieve(held, len(keys))
    except Exception as error:
        guard.contain(error, "log")


def gauge(name: str, value: Any, **labels: object) -> None:
    """Sets a value that `/metrics` shows under its own name."""
    try:
        number = value if type(value) is float else require_number(value)
        series = (name, *labels.items())
        with BUFFER.lock:
            if series in BUFFER.gauges or _admit(BUFFER.gauges):
                BUFFER.gauges[series] = number
    except Exception as error:
        guard.contain(error, "gauge")


def count(name: str, amount: Any = 1, **labels: object) -> None:
    """Adds to a total over all of the job's processes."""
    try:
        number = amount if type(amount) in (int, float) else require_number(amount)
        if not 0 <= number < _INFINITY:
            raise BadInput(f"a counter rises by a finite amount, not by {number}")
        series = (name, *labels.items())
        with BUFFER.lock:
            if series in BUFFER.counters or _admit(BUFFER.counters):
                BUFFER.counters[series] = BUFFER.counters.get(series, 0.0) + number
    except Exception as error:
        guard.contain(error, "count")


def observe(name: str, value: Any, **labels: object) -> None:
    """Adds to a histogram whose buckets reach from microseconds to hours, for a value in seconds."""
    try:
        number = value if type(value) is float else require_number(value)
        if not -_INFINITY < number < _INFINITY:
            raise BadInput(f"a histogram takes finite values, not {number}")
        series, bucket = (name, *labels.items()), bisect_left(BUCKET_BOUNDS, number)
        with BUFFER.lock:
            histogram = BUFFER.histograms.get(series)
            if histogram is None:
                if not _admit(BUFFER.histograms):
                    return
                histogram = BUFFER.histograms[series] = Histogram()
            histogram.total += number
            histogram.buckets[bucket] = histogram.buckets.get(bucket, 0) + 1
    except Exception as error:
        guard.contain(error, "observe")


def add_target(address: str, job: str = "vllm", **labels: object) -> None:
    """Has Prometheus scrape `host:port`, or a URL, while the run lasts."""
    try:
        from rlmonitor.schema.targets import parse_address

        parse_address(address)
        target, plain = (to_name(address), to_name(job)), {name: to_plain(value) for name, value in labels.items()}
        with BUFFER.lock:
            if _admit(BUFFER.targets):
                BUFFER.targets[target] = dict(plain)
    except Exception as error:
        guard.contain(error, "add_target")


def _admit(series: Mapping[Any, object]) -> bool:
    """Whether there is room for one more."""
    if not BUFFER.attended:
        BUFFER.attend()
    if len(series) < limits.BUFFERED_SERIES:
        return True
    guard.drop("too_many_label_sets", "a metric's labels take too many different values")
    return False


def _convert(values: Mapping[Any, Any]) -> tuple[Keys, bytes]:
    if not hasattr(values, "items"):
        raise BadInput(f"log takes a mapping of keys to numbers, not {type(values).__name__}")
    numbers = {}
    for key, value in flatten(values):
        number = to_number(value)
        if number is None:
            guard.drop("not_a_number", f"log skipped {key!r}, whose value is a {type(value).__name__} and no number")
        elif not 0 < len(key) <= limits.NAME_CHARS:
            guard.drop("bad_key", f"log skipped {key[:40]!r}: a key has 1 to {limits.NAME_CHARS} characters")
        else:
            numbers[key] = number
    keys, pack = tuple(numbers), struct.Struct(f"<{len(numbers)}d").pack
    # Packing a tensor directly would make torch warn if it has a gradient.
    if keys == tuple(values) and not any(getattr(value, "requires_grad", False) for value in values.values()):
        if len(_layouts) >= _REMEMBERED_LAYOUTS:
            _layouts.clear()
        _layouts[keys] = keys, pack
    return keys, pack(*numbers.values())


def _relieve(held: int, scalars: int) -> None:
    if not BUFFER.wake.is_set():
        BUFFER.wake.set()
    if held > limits.BUFFERED_STEP_BYTES:
        guard.drop("buffer_full", "steps are logged faster than they can be sent", scalars)
    elif held > _YIELD_BYTES and BUFFER.attended:
        sleep(1e-5)  # only in a flood: hands the GIL to the sender
