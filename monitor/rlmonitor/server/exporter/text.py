"""Prometheus's text format.

prometheus_client writes the same text, but sorts and escapes the labels again for every line. A device has twenty lines
with the same labels, and a histogram more.
"""

from collections.abc import Mapping, Sequence

from prometheus_client.utils import floatToGoString

from rlmonitor.schema.records import MetricKind


def label_text(labels: Mapping[str, str]) -> str:
    """Their names must be in Prometheus's alphabet."""
    return ",".join([f'{name}="{_escape(labels[name])}"' for name in sorted(labels)])


class Family:
    """A counter's `name` is without `_total`."""

    def __init__(self, kind: MetricKind, name: str, description: str, labels: Sequence[str] = ()) -> None:
        self.name, self._labels = name, labels
        self._shown = shown = f"{name}_total" if kind == "counter" else name
        description = description.replace("\\", r"\\").replace("\n", r"\n")
        self._head = f"# HELP {shown} {description}\n# TYPE {shown} {kind}\n"
        self._lines: list[str] = []

    def add(self, labels: Sequence[str], value: float) -> None:
        self.add_line(label_text(dict(zip(self._labels, labels, strict=True))), value)

    def add_line(self, labels: str, value: float, suffix: str = "") -> None:
        """`labels` come from `label_text`."""
        self._lines.append(f"{self._shown}{suffix}{{{labels}}} {floatToGoString(value)}\n")  # type: ignore[no-untyped-call]

    def text(self) -> bytes:
        """Nothing, if it has no lines."""
        return (self._head + "".join(self._lines)).encode() if self._lines else b""


def _escape(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
