"""What verl prints: `step:5 - key:value - key:value`, among any other output."""

import re

from rlmonitor.importers.logs.model import Row, Values
from rlmonitor.importers.logs.text import NUMBER, Columns, finished_bytes, number, whole_lines

# Not the end of a key such as `timing_s/step`, though a colour code may come right before it.
_STEP_LINE = re.compile(r"step:(?:(?<![\w/]step:)|(?<=[\d\[]mstep:)) ?(\d{1,15}) - ([^\r\n\x1b]*)")
_BEFORE_NUMBER = re.compile(f"(?<=.):(?={NUMBER.pattern})", NUMBER.flags)
_LAST_WORDS = "Final validation metrics"
_WANDB_LINE_CHARS = 4096  # W&B's output.log cuts lines here, even inside a number


class VerlConsole:
    format = "verl console"
    exit_code: int | None = None

    def __init__(self) -> None:
        self._columns = Columns()

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        if b"step:" not in data and _LAST_WORDS.encode() not in data:  # every other text format is tried here first
            return [], finished_bytes(data, final)
        text, used = whole_lines(data, final)
        rows: list[Row] = []
        after_rows = 0
        for line in _STEP_LINE.finditer(text):
            after_rows, self.exit_code = line.end(), None
            pairs, _, last = line[2].rpartition(" - ")
            values = self._values(pairs)
            key, printed = _split_last(last)
            if line.end() == len(text):  # half written, if the line before went on after this key
                cut = bool(rows) and key in list(rows[-1].values)[:-1]
            else:
                start = line.end() - _WANDB_LINE_CHARS
                cut = start >= 0 and text.rfind("\n", max(start - 1, 0), line.end()) == start - 1
            # A progress bar may follow the last value directly.
            if (not cut or printed.endswith(")")) and (value := number(printed, then_anything=True)) is not None:
                values[key] = value
            if values:
                rows.append(Row(int(line[1]), 0, values))
        if text.find(_LAST_WORDS, after_rows) >= 0:
            self.exit_code = 0
        return rows, used

    def _values(self, pairs: str) -> Values:
        bare = f"{pairs} - ".replace(":np.float64(", ":(")
        if bare.count(":(") == bare.count(") - "):
            bare = bare.replace(":(", ":").replace(") - ", " - ")
            parts = bare.replace(" - ", ":").split(":")
            if len(parts) == 2 * bare.count(" - ") + 1:
                return self._columns.values(parts[:-1:2], parts[1::2])
        # Some value is of another type, or some key or value has a colon of its own.
        split = [_split(pair) for pair in pairs.split(" - ")]
        return self._columns.values([key for key, _ in split], [printed for _, printed in split])


def _split_last(pair: str) -> tuple[str, str]:
    """At the first colon before a number, since other output may follow with colons of its own."""
    colon = _BEFORE_NUMBER.search(pair)
    return (pair[: colon.start()], pair[colon.end() :]) if colon else (pair, "")


def _split(pair: str) -> tuple[str, str]:
    key, _, printed = pair.partition(":") if ":tensor(" in pair else pair.rpartition(":")
    return (key, printed) if key else (pair, "")
