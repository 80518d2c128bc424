"""What TRL prints: a Python dict for each logging step, among progress bars. The dicts are never evaluated."""

import re

from rlmonitor.importers.logs.model import Row, Values
from rlmonitor.importers.logs.numbering import Numbering
from rlmonitor.importers.logs.text import Columns, finished_bytes

_DICT = re.compile(rb"\{'([^{}\r\n]*)\}")
_MARKS = frozenset({"epoch", "loss", "reward_std", "step", "global_step"})  # of metrics, not of a configuration
_STEP_OF_TOTAL = re.compile(r"global_step/max_steps': '(\d+)/\d+'")  # ms-swift's form of a TRL row


class TrlConsole:
    format = "TRL console"
    exit_code: int | None = None

    def __init__(self) -> None:
        self._columns = Columns()
        self._numbering = Numbering(rewind_with_epoch=True)

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        used, metrics = finished_bytes(data, final), []
        for match in _DICT.finditer(data, 0, used):  # one progress bar would make the whole text twice as wide
            items = match[1].decode(errors="replace")
            values = self._values(items)
            if "train_runtime" in values:  # the closing summary repeats some metrics, and is not a step
                self.exit_code = 0
            elif not _MARKS.isdisjoint(values):
                if "_runtime': " not in items:  # an evaluation may follow the end
                    self.exit_code = None
                metrics.append(values)
        return self._numbering.rows(metrics), used

    def _values(self, items: str) -> Values:
        items = _STEP_OF_TOTAL.sub(r"global_step': \1", items)
        parts = items.replace(", '", "': ").replace("': '", "': ").replace("'': ", "': ").removesuffix("'").split("': ")
        if len(parts) == 2 * (items.count(", '") + 1) == 2 * items.count("': "):
            return self._columns.values(parts[::2], parts[1::2])
        split = [item.partition("': ") for item in items.split(", '")]
        return self._columns.values([key for key, _, _ in split], [printed for _, _, printed in split])
