"""Training logs, in the formats that people have them."""

from rlmonitor.importers.logs.model import Row, TrainingLog
from rlmonitor.importers.logs.reading import read_log

__all__ = ["Row", "TrainingLog", "read_log"]
