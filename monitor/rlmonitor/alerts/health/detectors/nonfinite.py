"""NaN or infinity in training. Trainers skip a lone bad update, so one is only a warning."""

from rlmonitor.alerts.health.detector import Detector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState

_WATCHED = ("grad_norm", "loss", "reward", "entropy", "kl")
_STARTUP_ROWS = 5  # fp16 training overflows on its first updates, until the loss scale has come down
_RECOVERY_ROWS = 20


class Nonfinite(Detector):
    name = "nonfinite"
    every = 0

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.recovered_at: dict[Series, int] = {}  # for each series that broke, the count at which it is well again

    def judge(self) -> None:
        run = self.run
        if run.broken:
            broken = [series for name in _WATCHED if (series := run.signals.get(name)) and series in run.broken]
            self.recovered_at.update((series, series.count + _RECOVERY_ROWS) for series in broken)
            if broken:
                self._report(broken)
        elif self.alert and all(series.count >= count for series, count in self.recovered_at.items()):
            self.recovered_at.clear()
            self.resolve()

    def _is_fatal(self, series: Series) -> bool:
        rows = self.run.settings.nonfinite.rows
        gradient = self.run.signals.get("grad_norm")
        if gradient and gradient.count and not gradient.broken_rows:
            # The weights are sound. KL is NaN when every response of a batch is masked, and some keys always are.
            lasting = series.count > 0 and series.broken_rows >= 2 * rows
            return lasting and (series.signal != "kl" or self._has_stopped(gradient, 2 * rows))
        return series.broken_rows >= (rows if series.count else max(rows, _STARTUP_ROWS))

    def _has_stopped(self, gradient: Series, rows: int) -> bool:
        """A trainer that skips every update logs 0 or its last norm. So does one that masks what was cut off."""
        truncation = self.run.signals.get("truncation")
        return len(set(gradient.values[-rows:])) == 1 and not (truncation and truncation.latest >= 1)

    def _report(self, broken: list[Series]) -> None:
        fatal = next(filter(self._is_fatal, broken), None)
        if self.alert and (fatal is None or self.alert.severity == "critical"):
            return
        self.resolve()
        onset_step = min(series.broken_step for series in broken)
        series = fatal or broken[0]
        others = [other for other in broken if other is not series]
        if fatal:
            summary = f"{series.key} has been {series.latest:g} for {series.broken_rows} rows from step "
            summary += str(series.broken_step)
        else:
            summary = f"{series.key} was {series.latest:g} at step {series.step}"
        if others:
            summary += f", along with {', '.join(other.key for other in others)}"
        elif not fatal and series.signal == "grad_norm":
            summary += ", so that update was probably skipped"
        self.fire(f"{summary}.", [series, *others], onset_step, "critical" if fatal else "warning")
