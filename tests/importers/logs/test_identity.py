from pathlib import Path

from rlmonitor.importers.logs import Row
from rlmonitor.importers.logs.identity import Identity
from rlmonitor.settings.home import Home


def identify(rewards, name="train.log"):
    identity = Identity(Home(), Path(name), [Row(step, 0, {"reward": reward}) for step, reward in enumerate(rewards)])
    return identity.id, identity.name


def test_a_log_stays_itself_when_it_grows_or_moves():
    first = identify([0, 1, 0.5])
    assert first[1] == f"train-{first[0][:6]}"
    assert identify([0, 1, 0.55]) == identify(range(20), "moved.log.gz") == identify(range(10)) == first


def test_logs_that_begin_alike_stay_apart():
    logs = [[*range(300), 1, 1], [*range(300), 2, 2], [0, 1]]
    identities = [identify(log) for log in logs]
    assert len(set(identities)) == 3
    assert [identify(log) for log in logs] == identities
