"""Results as tables. The JSON has every row; these have the ones that fit a screen."""

from rlmonitor.profiles.terminal.captures import timeline
from rlmonitor.profiles.terminal.devices import memory
from rlmonitor.profiles.terminal.files import check
from rlmonitor.profiles.terminal.heatmaps import experts

__all__ = ["check", "experts", "memory", "timeline"]
