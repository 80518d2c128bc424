"""Works out a run's row in the list."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.runs import Attempt, RunSummary


def summarise(
    run: str,
    attempts: Sequence[Attempt],
    latest: Mapping[str, float],
    reward_key: str | None,
    reward_trend: list[float],
    firing: Sequence[Alert],
) -> RunSummary:
    newest = attempts[-1]
    dropped: Counter[str] = sum((Counter(attempt.dropped) for attempt in attempts), Counter())
    reward = latest.get(reward_key or "", math.nan)
    steps = (newest.step or 0) - (newest.first_step or 0)
    timed = steps > 0 and 0 < newest.first_step_ns < newest.step_ns
    return RunSummary(
        run=run,
        state=newest.state,
        step=next((attempt.step for attempt in reversed(attempts) if attempt.step is not None), None),
        dropped=dropped.total(),
        dropped_by_reason=dict(dropped),
        attempts=len(attempts),
        started_ns=newest.started_ns,
        heard_ns=newest.heard_ns,
        ended_ns=newest.end.time_ns if newest.end else newest.heard_ns if newest.state == "lost" else None,
        exit_code=newest.end.exit_code if newest.end else None,
        reason=newest.end.reason if newest.end else newest.lost_because if newest.state == "lost" else "",
        total_steps=newest.total_steps,
        seconds_per_step=(newest.step_ns - newest.first_step_ns) * 1e-9 / steps if timed else None,
        reward_key=reward_key,
        reward=reward if math.isfinite(reward) else None,
        reward_trend=reward_trend,
        critical=sorted({alert.name for alert in firing if alert.severity == "critical"}),
        warnings=sorted({alert.name for alert in firing if alert.severity == "warning"}),
    )
