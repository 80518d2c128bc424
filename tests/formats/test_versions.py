"""What any release has stored opens whole in this one."""

import shutil
from pathlib import Path

import pytest

from rlmonitor.collector.spool import SPOOL_VERSION
from rlmonitor.store.database import STORE_VERSION
from tests.support.server import Server

FOLDERS = sorted(Path(__file__).parent.glob("version_*"))


def test_there_is_a_fixture_of_todays_formats():
    assert FOLDERS[-1].name == f"version_{max(SPOOL_VERSION, STORE_VERSION)}"


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_store_and_a_spool_open_whole(folder, home, tmp_path, cli):
    shutil.copytree(folder, home)
    spool = shutil.move(home / "spool", tmp_path / "spool")
    with Server(home) as server:
        cli("sync", spool)
        assert [each["alert"] for each in server.get("silences")] == ["reward_collapse"]
        for run in ("fixture/stored", "fixture/spooled"):
            found = server.get("run", run=run)
            assert (found["state"], found["step"], found["dropped"], found["config"]) == (
                "failed",
                80,
                2,
                {"rate": 0.5},
            )
            assert found["attempts"][0]["end"]["traceback"] == "Traceback"
            reward = server.get("series", run=run, key="reward")
            assert (reward["steps"], reward["values"][-1]) == (list(range(1, 81)), 0.02)
            assert server.get("series", run=run, key="odd")["values"] == ["NaN"]
            assert server.get("series", run=run, key="rollouts/reward/mean") == {"steps": [5], "values": [0.5]}
            update, save = server.get("phases", run=run)
            assert (update["error"], update["attributes"], save["name"]) == ("KeyError", {"step": 1}, "save")
            assert server.get("metrics", run=run)[0]["buckets"] == [[0.1, 3]]
            assert server.get("hardware", run=run)[0]["values"] == [0.5] * 130
            assert {"reward_collapse", "run_failed"} <= {each["name"] for each in server.alerts(run)}
            first, second = server.get("rollouts", run=run, q="1+1")["rollouts"]
            assert (first["response"], first["logprobs"], second["reward"]) == ("2", [-0.5], 0)
