"""The rule files, by name."""

from rlmonitor.stack.rules import engines, exporters, monitor
from rlmonitor.stack.rules.model import render

GROUPS = {"engines": engines.RULES, "exporters": exporters.RULES, "monitor": monitor.RULES}


def generate() -> dict[str, str]:
    return {f"{name}.yml": render(name, rules) for name, rules in GROUPS.items()}
