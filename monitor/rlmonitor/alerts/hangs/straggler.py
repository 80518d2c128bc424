"""The `straggler` alert: a lane that is slower than its peers, time after time."""

from collections.abc import Collection, Iterator

import numpy as np

from rlmonitor.alerts.hangs.history import TRACK_LENGTH, History, Track, sounds_like_waiting
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.runs import role_of
from rlmonitor.schema.wording import duration
from rlmonitor.settings.alerts import StragglerSettings

_SAMPLES = TRACK_LENGTH // 2
_MATERIAL_SHARE = 0.05  # of the lane's wall time
_MATERIAL_NS = 10**7
_NAMED_AT_ONCE = 8


def stragglers(history: History, settings: StragglerSettings, firing: Collection[str], step: int | None) -> list[Alert]:
    """One alert a lane, for the phase in which it loses most. A lane in `firing` must clearly recover."""
    peers: dict[tuple[str, str], dict[str, Track]] = {}
    for (lane, name), track in history.tracks.items():
        if len(track.durations_ns) >= _SAMPLES:
            peers.setdefault((role_of(lane), name), {})[lane] = track
    found = [
        each
        for (_, name), tracks in peers.items()
        if len(tracks) > 1 and not sounds_like_waiting(name)
        for each in _slow_lanes(name, tracks, settings.ratio, firing, step)
    ]
    worst = {alert.subject: alert for _, alert in sorted(found, key=lambda each: each[0])}
    return sorted(worst.values(), key=lambda alert: alert.subject not in firing)[:_NAMED_AT_ONCE]


def _slow_lanes(
    name: str, tracks: dict[str, Track], ratio: float, firing: Collection[str], step: int | None
) -> Iterator[tuple[float, Alert]]:
    lanes = list(tracks)
    durations = np.array([list(track.durations_ns)[-_SAMPLES:] for track in tracks.values()], float)
    medians = np.median(durations, axis=1)
    typical = np.sort(medians)[(len(lanes) - 1) // 2]
    for row in np.flatnonzero(medians > typical * (1 + ratio) / 2).tolist():
        lane, starts = lanes[row], tracks[lanes[row]].starts_ns
        lost = medians[row] - typical
        # Long-tailed work makes any lane slow now and then: nearly all its times must be beyond nearly all others'.
        persistent = np.sort(durations[row])[1] > np.quantile(
            durations[medians <= typical * ratio].ravel() if len(lanes) > 2 else durations[1 - row], 0.95
        )
        material = lost > _MATERIAL_NS and lost * (_SAMPLES - 1) > _MATERIAL_SHARE * (starts[-1] - starts[-_SAMPLES])
        if lane in firing or (medians[row] > typical * ratio and persistent and material):
            summary = (
                f"{lane} takes {duration(medians[row] * 1e-9)} for {name}, against {duration(typical * 1e-9)} "
                f"among its {len(lanes) - 1} peers, over its last {_SAMPLES} times."
            )
            details = {
                "lane": lane,
                "phase": name,
                "seconds": float(medians[row]) * 1e-9,
                "peer_seconds": float(typical) * 1e-9,
            }
            yield (
                lost,
                Alert(name="straggler", severity="warning", subject=lane, step=step, summary=summary, details=details),
            )
