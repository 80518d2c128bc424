"""Pictures, drawn with matplotlib."""

import importlib.util

from rlmonitor.schema.errors import MonitorError

if not importlib.util.find_spec("matplotlib"):
    raise MonitorError("PNG output needs matplotlib: pip install 'rlmonitor[plots]'")

from rlmonitor.profiles.writers.png.heatmaps import experts
from rlmonitor.profiles.writers.png.lanes import timeline
from rlmonitor.profiles.writers.png.usage import memory

__all__ = ["experts", "memory", "timeline"]
