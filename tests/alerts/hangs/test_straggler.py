import numpy as np
import pytest

from rlmonitor.alerts.hangs.history import History
from rlmonitor.alerts.hangs.straggler import stragglers
from rlmonitor.schema.records import Phase
from rlmonitor.settings.alerts import StragglerSettings


def history_of(seconds, name="update"):
    """From a row for each round and a column for each rank."""
    history, start = History({}), 0
    for row in (seconds * 1e9).astype(int).tolist():
        history.add_phases(0, [Phase(1, 0, f"rank_{rank}", name, start, start + ns) for rank, ns in enumerate(row)])
        start += max(row)
    return history


def named(history, firing=()):
    return [alert.subject for alert in stragglers(history, StragglerSettings(), firing, 1)]


@pytest.mark.parametrize("ranks", [2, 8, 256])
def test_a_rank_that_is_always_slower_is_named_until_it_recovers(ranks):
    seconds = np.random.default_rng(0).normal(10, 0.5, (20, ranks))
    assert named(history_of(seconds), firing=["rank_1"]) == []
    seconds[:, 1] *= 2
    assert named(history_of(seconds)) == ["rank_1"]
    assert named(history_of(seconds, "wait_for_peers")) == []


def test_long_tailed_work_and_one_slow_step_name_nobody():
    random = np.random.default_rng(0)
    assert [named(history_of(random.lognormal(2, 1, (20, 64)))) for _ in range(50)] == [[]] * 50
    seconds = np.full((20, 8), 10.0)
    seconds[-2:, 3] = 100
    assert named(history_of(seconds)) == []
