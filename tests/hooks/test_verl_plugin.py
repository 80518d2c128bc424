"""The plugin inside real verl, without training."""

import textwrap

import pytest

from tests.hooks.checks import phase_counts
from tests.verl_cpu.job import HERE, SECONDS, started

pytestmark = [pytest.mark.trainer, pytest.mark.timeout(SECONDS + 300)]

UNNAMED = """
    import threading

    import hydra
    import ray
    from verl.utils.profiler import marked_timer
    from verl.utils.tracking import RLInsightLogger, Tracking


    def work():
        tracking = Tracking("toy", "unnamed", ["console"])
        with marked_timer("step", {}), RLInsightLogger.trace_state("actor_update", state_lane_id="rank_0"):
            tracking.log({"reward": 1.0}, step=1)
        tracking.finish()
        return [thread.name for thread in threading.enumerate() if "rlmonitor" in thread.name]


    @hydra.main(config_path="pkg://verl.trainer.config", config_name="ppo_trainer", version_base=None)
    def main(config):
        ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=100 * 2**20)
        assert hasattr(Tracking.__init__, "__wrapped__"), "the plugin is not loaded"
        assert ray.get(ray.remote(work).remote()) == work() == []
        assert ray._private.state.actors() == {}


    main()
"""

MOVING = """
    from wrapt import when_imported


    @when_imported("verl.utils.tracking")
    def move(module):
        del module.RLInsightLogger.trace_state
"""

OWN_LOOP = """
    import asyncio
    from contextlib import suppress
    from types import SimpleNamespace

    from verl.experimental.agent_loop.tool_agent_loop import ToolAgentLoop
    from verl.utils.dataset.dataloader import DataLoaderExhausted
    from verl.utils.profiler import marked_timer
    from verl.utils.tracking import Tracking

    Tracking("toy", "other", ["console"])
    tracking = Tracking(project_name="toy", experiment_name="own", default_backend=["console", "rlmonitor"])
    for step in (1, 2):
        with marked_timer("step", {}):
            call = SimpleNamespace(name="search", arguments="{}")
            asyncio.run(ToolAgentLoop._call_tool(SimpleNamespace(tools={}), call, {}, None))
        tracking.log({"reward": step / 4}, step=step)
    with suppress(DataLoaderExhausted), marked_timer("gen", {}):
        raise DataLoaderExhausted
    tracking.finish(exit_code=3)
"""


@pytest.fixture
def python(verl_python, tmp_path):
    """Runs the interpreter with only our plugin loaded, or also with one of verl's functions gone."""

    def python(*arguments, moved=False, status=0):
        (tmp_path / "moving.py").write_text(textwrap.dedent(MOVING))
        variables = {"VERL_USE_EXTERNAL_MODULES": "moving" if moved else "", "PYTHONPATH": f"{tmp_path}:{HERE}"}
        with started([verl_python, *arguments], tmp_path, **variables) as job:
            job.wait(status)
        return job.log

    return python


@pytest.mark.ray
def test_installed_but_not_named_it_starts_nothing(python, tmp_path, home):
    (tmp_path / "unnamed.py").write_text(textwrap.dedent(UNNAMED))
    assert "rlmonitor" not in python("unnamed.py", "trainer.logger=[console]").replace(str(tmp_path), "")
    assert not home.exists()


def test_a_moved_target_warns_once_and_keeps_the_others(python, server):
    output = python("-c", textwrap.dedent(OWN_LOOP), moved=True)
    (warning,) = [line for line in output.splitlines() if "rlmonitor:" in line and "run_failed" not in line]
    assert "rank and replica phases will be missing" in warning
    assert "RLInsightLogger.trace_state" in warning

    assert server.wait_for_state("toy/own", "failed")["exit_code"] == 3
    assert [row["run"] for row in server.get("runs")] == ["toy/own"]
    assert server.get("series", run="toy/own", key="reward") == {"steps": [1, 2], "values": [0.25, 0.5]}
    assert phase_counts(server, "toy/own") == {("driver", "step"): 2, ("driver", "tool_call"): 2, ("driver", "gen"): 1}
    assert server.get("phases", run="toy/own", name="tool_call")[0]["attributes"] == {"tool": "search"}


def test_the_survey_names_the_one_patch_that_is_missing(python):
    script = "import runpy, verl; runpy.run_module('rlmonitor.hooks.verl', run_name='__main__')"
    lines = python("-c", script, moved=True, status=1).splitlines()
    assert "attached  scalars" in lines
    assert [line.partition(":")[0] for line in lines if line.startswith("missing")] == [
        "missing   rank and replica phases"
    ]
