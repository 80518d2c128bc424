"""Users' own threshold rules."""

import re

from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.settings.health import Rule


def matches(rule: Rule, key: str) -> bool:
    # Only `*` is special: keys hold brackets and question marks as plain text.
    return re.fullmatch(".*".join(map(re.escape, rule.key.split("*"))), key) is not None


class RuleDetector(SeriesDetector):
    """Sees every row, since infinity is past any threshold. NaN is on neither side, and changes nothing."""

    def __init__(self, run: RunState, series: Series, rule: Rule) -> None:
        super().__init__(run, series)
        self.rule = rule
        self.name = rule.name
        bounds = [f"{sign} {bound:g}" for sign, bound in ((">", rule.above), ("<", rule.below)) if bound is not None]
        self.subject = f"{series.key} {' or '.join(bounds)}" + (f" for {rule.rows} rows" if rule.rows > 1 else "")
        self.streak = 0  # rows in a row that argue for a change: to fire, or to resolve
        self.streak_step = 0

    def judge(self) -> None:
        rule, value = self.rule, self.series.latest
        if value != value:
            return
        above = rule.above is not None and value > rule.above
        crossed = above or (rule.below is not None and value < rule.below)
        self.streak = 0 if crossed == bool(self.alert) else self.streak + 1
        if self.streak == 1:
            self.streak_step = self.series.step
        if self.streak < rule.rows:
            return
        self.streak = 0
        if self.alert:
            self.resolve()
            return
        side = f"above {rule.above:g}" if above else f"below {rule.below:g}"
        summary = f"{self.series.key} is {value:.4g}, {side} since step {self.streak_step}."
        self.fire(summary, [self.series], self.streak_step, rule.severity)
        if self.alert:
            self.alert.runbook = "/runbooks#threshold"
