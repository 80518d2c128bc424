"""A data source whose rollouts all get one low reward, as when its scorer fails and the error is swallowed."""

from statistics import fmean

from rlmonitor.alerts.health.changes import surprise
from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.schema.signals import family_of

_SURPRISE = 14  # a chance of one in a million: a small, hard source often scores nothing for a few steps
_HISTORY_ROWS = 200
_FIRST_ROWS = 20  # for a source that never had another reward


class SourceRewardConstant(SeriesDetector):
    name = "source_reward_constant"
    signals = ("source_reward",)

    def __init__(self, run: RunState, series: Series) -> None:
        super().__init__(run, series)
        self.subject = (family_of(series.key) or ("", series.key))[1]
        self.spread_key = series.key.removesuffix("mean") + "std"
        self.rows = run.settings.source_reward_constant.rows
        self.constant_rows = 0
        self.constant = 0.0

    def judge(self) -> None:
        values = self.series.values
        if self.alert:
            if values[-4 * self.rows :].count(self.constant) < self.rows and values[-1] != self.constant:
                self.resolve()
            return
        spread = self.run.series.get(self.spread_key)
        if spread and spread.latest > 1e-6 * abs(values[-1]):
            self.constant_rows = 0
            return
        self.constant_rows = self.constant_rows + 1 if values[-1] == self.constant else 1
        self.constant = values[-1]
        if self.rows <= self.constant_rows <= _HISTORY_ROWS and (contrast := self._contrast()):
            onset_step = self.series.steps[-self.constant_rows]
            summary = f"Every rollout from {self.subject} has scored {self.constant:.3g} since step {onset_step}"
            self.fire(f"{summary}, {contrast}.", [self.series, spread or self.series], onset_step)
            self.constant_rows = 0

    def _contrast(self) -> str | None:
        """What makes the constant suspect, if anything does."""
        rows = self.constant_rows
        if earlier := self.series.values[-rows - _HISTORY_ROWS : -rows]:
            before = fmean(earlier)
            if before > self.constant and surprise([value <= self.constant for value in earlier], rows) > _SURPRISE:
                return f"down from a mean of {before:.3g}"
        reward = self.run.signals.get("reward")
        if rows >= max(_FIRST_ROWS, 4 * len(earlier)) and reward and reward.values:
            overall = reward.mean(rows)
            if overall - self.constant > 1e-6 * abs(overall):
                return f"while the mean of all sources is {overall:.3g}"
        return None
