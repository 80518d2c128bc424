"""Sends each logged value to its series, and runs the detectors that are due."""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache

from rlmonitor.alerts.health import detectors
from rlmonitor.alerts.health.detector import Detector, SeriesDetector
from rlmonitor.alerts.health.rules import RuleDetector, matches
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.signals import family_of, meaning_of
from rlmonitor.settings.health import HealthSettings

_TRIAL_ROWS = 4  # that a better key must keep up with the one in use, to take its place
_SILENT_ROWS = 20  # that the key in use may miss before any other takes its place


@cache
def detector_types() -> list[type[Detector]]:
    names = [f"{detectors.__name__}.{module.name}" for module in pkgutil.iter_modules(detectors.__path__)]
    return [
        kind
        for name in names
        for _, kind in inspect.getmembers(importlib.import_module(name), inspect.isclass)
        if kind.__module__ == name and issubclass(kind, Detector)
    ]


class _Channel:
    """A series and what watches it."""

    __slots__ = ("detectors", "rank", "rules", "series", "standby")

    def __init__(self, series: Series, rank: int, rules: list[RuleDetector]) -> None:
        self.series = series
        self.rank = rank  # among the keys of its signal: 0 is best
        self.rules = rules
        self.detectors: list[SeriesDetector] = []
        self.standby = False  # another key carries its signal


class TrainingHealth:
    """The detectors of one run. Each key's first value for a step is judged, and only if the step is new to it."""

    def __init__(self, settings: HealthSettings) -> None:
        self._run = RunState(settings)
        enabled = [kind for kind in detector_types() if getattr(settings, kind.name).enabled]
        self._series_types = [kind for kind in enabled if issubclass(kind, SeriesDetector)]
        self._run_detectors = [kind(self._run) for kind in enabled if not issubclass(kind, SeriesDetector)]
        self._channels: dict[str, _Channel | None] = {}  # None for a key that nothing watches
        self._leaders: dict[str, _Channel] = {}  # by signal
        self._steps_seen = 0
        self._newest_step = -(2**64)
        self._newest_ns = 0
        self.alerts = self._run.alerts

    def wants(self, key: str) -> bool:
        return bool(self._meaning(key) or family_of(key) or any(matches(r, key) for r in self._run.settings.rules))

    def keep_firing(self, alert: Alert) -> None:
        """Takes over a memory forecast from before a restart, whose readings can't be replayed, until it resolves."""
        self._run.firing[alert.name, alert.subject] = alert
        self.alerts.append(alert)

    def observe(self, step: int, values: Mapping[str, float], time_ns: int = 0) -> Sequence[Alert]:
        """The alerts that fired or resolved on this row."""
        run, channels = self._run, self._channels
        run.step, run.changed, run.broken = step, [], []
        due: list[Detector] = []
        challengers = []
        for key, value in values.items():
            channel = channels[key] if key in channels else self._open(key)
            if channel is None or step <= (series := channel.series).step:
                continue
            if not series.add(step, value):
                run.broken.append(series)
            elif channel.standby:
                if not series.count % _TRIAL_ROWS:
                    challengers.append(channel)
            else:
                for watcher in channel.detectors:
                    if not series.count % watcher.every:
                        due.append(watcher)
            if channel.rules:
                due += channel.rules
        is_new = step > self._newest_step
        if is_new:
            self._advance(step, time_ns)
        for detector in due:
            detector.judge()
        for detector in self._run_detectors:
            if not detector.every or (is_new and not self._steps_seen % detector.every):
                detector.judge()
        for challenger in challengers:
            self._challenge(challenger)
        return run.changed

    def _advance(self, step: int, time_ns: int) -> None:
        if time_ns > self._newest_ns > 0:
            self._run.clock.add(step, (time_ns - self._newest_ns) / 1e9 / (step - self._newest_step))
        self._newest_step, self._newest_ns = step, time_ns
        self._steps_seen += 1

    def _meaning(self, key: str) -> tuple[str, int] | None:
        reward_key = self._run.settings.reward_key
        if key == reward_key:
            return "reward", 0
        meaning = meaning_of(key)
        return None if meaning and meaning[0] == "reward" and reward_key is not None else meaning

    def _open(self, key: str) -> _Channel | None:
        if not self.wants(key):
            self._channels[key] = None
            return None
        run, meaning, family = self._run, self._meaning(key), family_of(key)
        signal, rank = meaning or (family[0] if family else "", 0)
        series = run.series[key] = Series(key, signal)
        rules = [RuleDetector(run, series, rule) for rule in run.settings.rules if matches(rule, key)]
        channel = self._channels[key] = _Channel(series, rank, rules)
        leader = self._leaders.get(signal)
        if meaning is None:
            self._watch(channel)
        elif leader is None or (leader.series.count <= 1 and rank < leader.rank):
            self._promote(channel)
        else:
            channel.standby = True
        return channel

    def _challenge(self, channel: _Channel) -> None:
        """A key that shows up now and then must not take a signal from one that is logged at every step."""
        series = channel.series
        leader = self._leaders[series.signal]
        if channel.rank < leader.rank:
            takes_over = len(leader.series.since(series.steps[-_TRIAL_ROWS])) <= _TRIAL_ROWS + 1
        else:
            takes_over = series.count >= _SILENT_ROWS and series.steps[-_SILENT_ROWS] > leader.series.step
        if takes_over:
            self._promote(channel)

    def _promote(self, channel: _Channel) -> None:
        if former := self._leaders.get(channel.series.signal):
            for detector in former.detectors:
                detector.resolve()
            former.detectors, former.standby = [], True
        self._leaders[channel.series.signal] = channel
        self._run.signals[channel.series.signal] = channel.series
        self._watch(channel)

    def _watch(self, channel: _Channel) -> None:
        series = channel.series
        channel.standby = False
        channel.detectors = [kind(self._run, series) for kind in self._series_types if series.signal in kind.signals]
