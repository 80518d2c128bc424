"""Sends each logged value to its series, and runs the detectors of that series."""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache

from rlmonitor.alerts.health import detectors
from rlmonitor.alerts.health.detector import Detector, RunState
from rlmonitor.alerts.health.series import Series
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.signals import meaning_of
from rlmonitor.settings.health import HealthSettings


@cache
def detector_types() -> list[type[Detector]]:
    for module in pkgutil.iter_modules(detectors.__path__):
        importlib.import_module(f"{detectors.__name__}.{module.name}")
    return Detector.__subclasses__()


class TrainingHealth:
    def __init__(self, settings: HealthSettings) -> None:
        self._run = RunState(settings)
        self._detectors: dict[str, list[Detector]] = {}
        self.alerts = self._run.alerts

    @property
    def reward_key(self) -> str | None:
        series = self._run.signals.get("reward")
        return series.key if series else None

    def wants(self, key: str) -> bool:
        return key == self._run.settings.reward_key or meaning_of(key) is not None

    def observe(self, step: int, values: Mapping[str, float], time_ns: int = 0) -> Sequence[Alert]:
        from rlmonitor.schema.signals import pick_keys

        run = self._run
        run.step, run.time_ns, run.changed = step, time_ns, []
        for signal, key in pick_keys(values, run.settings.reward_key).items():
            if signal not in run.signals:
                series = run.signals[signal] = Series(key, signal)
                self._detectors[signal] = [
                    kind(series, run)
                    for kind in detector_types()
                    if signal in kind.signals and getattr(run.settings, kind.name).enabled
                ]
            series = run.signals[signal]
            if key == series.key and step > series.step:
                finite = series.add(step, values[key])
                for detector in self._detectors[signal]:
                    if finite == bool(detector.every):
                        detector.judge()
        return run.changed
