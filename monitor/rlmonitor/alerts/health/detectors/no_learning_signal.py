"""Steps that teach the policy nothing, because the rollouts of each group all score the same."""

from rlmonitor.alerts.health.detector import Detector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState

_SYMPTOMS = {
    "zero_variance_groups": "nearly every group's rollouts all got the same reward",
    "reward_std": "the rewards had no spread",
    "grad_norm": "the gradient was zero",
    "reward": "the reward did not change",
}


class NoLearningSignal(Detector):
    name = "no_learning_signal"
    every = 10

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.rows = run.settings.no_learning_signal.rows
        self.symptom: Series | None = None
        self.first_reward: float | None = None

    def judge(self) -> None:
        run = self.run
        reward = run.signals.get("reward")
        if self.first_reward is None and reward and reward.values:
            self.first_reward = reward.values[0]
        if self.alert and self.symptom:
            if self._idle_rows(self.symptom) < self.rows / 2:
                self.resolve()
            return
        for name, symptom in _SYMPTOMS.items():
            series = run.signals.get(name)
            if series and series.count >= self.rows and (idle := self._idle_rows(series)) >= 0.9 * self.rows:
                if not (run.failing or self._is_solved(reward)):
                    self.symptom = series
                    summary = f"The policy has nothing to learn from: {symptom} in {idle} of the last {self.rows} rows"
                    summary += f", at a reward of {reward.mean(self.rows):.3g}." if reward and reward.values else "."
                    self.fire(summary, [series, reward or series], series.steps[-self.rows])
                return

    def _idle_rows(self, series: Series) -> int:
        recent = series.values[-self.rows :]
        if series.signal == "zero_variance_groups":
            return sum(value >= 0.98 for value in recent)
        if series.signal == "reward":
            return recent.count(recent[-1]) if recent[-1] == recent[-2] else 0
        return recent.count(0.0)

    def _is_solved(self, reward: Series | None) -> bool:
        """A run that climbed to its highest reward and stays there has learned its task."""
        if not (reward and reward.values) or self.first_reward is None:
            return False
        highest = max(reward.values)
        return highest - reward.mean(self.rows) < 0.05 * (highest - min(self.first_reward, *reward.values))
