import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import rlmonitor
from rlmonitor.pipeline import EpisodeStatistics, Pipeline, StepFailed, Transition, import_plugins, register_step
from rlmonitor.schema.errors import BadInput


@register_step("test_add")
def add(item, amount=1):
    return item + amount


@register_step("test_total")
class Total:
    def __init__(self, start=0):
        self.start = self.total = start

    def __call__(self, item):
        self.total += item
        return self.total

    def get_config(self):
        return {"start": self.start}

    def state_dict(self):
        return {"total": self.total}

    def load_state_dict(self, state):
        self.total = int(state["total"])

    def reset(self):
        self.total = self.start


class Noise:
    def set_seed(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, item):
        return [*item, self.random.random()]


@pytest.fixture
def logged(monkeypatch):
    calls = []
    monkeypatch.setattr(rlmonitor, "log", lambda values, step: calls.append((step, values)))
    return calls


def test_steps_run_in_order_between_their_hooks():
    pipeline, events = Pipeline([add, lambda item: item * 10, Total(5)]), []
    pipeline.before_step_hooks.append(lambda index, item: events.append(("before", index, item)))
    pipeline.after_step_hooks.append(lambda index, item: events.append(("after", index, item)))
    pipeline.reset_hooks.append(lambda: events.append("reset"))
    assert (len(pipeline), pipeline[0], pipeline(1)) == (3, add, 25)
    assert events[:3] == [("before", 0, 1), ("after", 0, 2), ("before", 1, 2)]
    pipeline.reset()
    assert (events[-1], pipeline[-1].total) == ("reset", 5)
    assert pipeline[1:][1:](1) == 6
    assert events[-1] == ("after", 2, 6)


def test_step_through_keeps_each_result_from_steps_that_work_in_place():
    def grow(item):
        item.append(len(item))
        return item

    assert list(Pipeline([grow, grow]).step_through([])) == [[], [0], [0, 1]]


def test_a_seed_repeats_and_gives_each_step_its_own():
    first, again, other = (Pipeline([Noise(), Noise()], seed=seed)([]) for seed in (1, 1, 2))
    assert first == again != other
    assert first[0] != first[1]


def test_profiling_leaves_state_alone():
    pipeline = Pipeline([add, Total(5)])
    assert [timing.name for timing in pipeline.profile_steps(1, runs=3)] == ["test_add", "test_total"]
    assert pipeline[1].total == 5


@pytest.mark.parametrize("step", [Noise, 3])
def test_a_step_must_be_a_callable_and_not_its_class(step):
    with pytest.raises(BadInput, match="must be a function"):
        Pipeline([step])


@pytest.mark.parametrize(("step", "cause"), [(lambda item: int(item), "ValueError at"), (lambda item: None, "None")])
def test_a_failure_names_the_step_and_quotes_nothing(step, cause):
    with pytest.raises(StepFailed, match=f"step 1 .*{cause}") as caught:
        Pipeline([str.strip, step])("hunter2")
    assert "hunter2" not in str(caught.value)


def test_saves_and_loads_configuration_and_state(tmp_path):
    pipeline = Pipeline([add, Total(5)], name="sums", seed=7)
    pipeline(1)
    pipeline.save(tmp_path / "saved")
    assert sorted(path.name for path in (tmp_path / "saved").iterdir()) == ["pipeline.json", "step_1.safetensors"]
    loaded = Pipeline.load(tmp_path / "saved")
    assert (loaded.name, loaded.seed, loaded[1].start, loaded(1)) == ("sums", 7, 5, pipeline(1))
    (tmp_path / "saved/step_1.safetensors").write_bytes(b"junk")
    with pytest.raises(BadInput, match="not the state of the step `test_total`"):
        Pipeline.load(tmp_path / "saved")


def test_an_unregistered_step_is_neither_saved_nor_loaded(tmp_path):
    with pytest.raises(BadInput, match="register_step"):
        Pipeline([Noise()]).save(tmp_path)
    (tmp_path / "pipeline.json").write_text(json.dumps({"steps": [{"step": "pathlib.Path"}]}))
    with pytest.raises(BadInput, match="no step is registered"):
        Pipeline.load(tmp_path)


def test_yaml_names_steps_that_a_plugin_registered(tmp_path):
    plugin = "from rlmonitor.pipeline import register_step\n@register_step('test_twice')\ndef twice(x): return 2 * x\n"
    (tmp_path / "mine.py").write_text(plugin)
    (tmp_path / "mine.yaml").write_text("steps:\n- step: test_add\n  config: {amount: 4}\n- step: test_twice\n")
    import_plugins([str(tmp_path / "mine.py")] * 2)
    Pipeline.load(tmp_path / "mine.yaml").save(tmp_path / "saved")
    assert Pipeline.load(tmp_path / "saved")(1) == 10


def test_a_name_is_registered_once():
    with pytest.raises(BadInput, match="is taken"):
        register_step("test_add")(Noise)


def test_episode_statistics_follow_each_environment_across_a_save(tmp_path, logged):
    pipeline = Pipeline([EpisodeStatistics()])
    pipeline(Transition(reward=[1, 10], done=[False, True], truncated=[False, False]))
    pipeline.save(tmp_path)
    Pipeline.load(tmp_path)(Transition(reward=[2, 20], done=[False, False], truncated=[True, False]))
    assert logged == [(1, {"episode/return": 10, "episode/length": 1}), (2, {"episode/return": 3, "episode/length": 2})]


def test_the_cartpole_example_learns_and_logs_each_episode(logged):
    totals = runpy.run_path(str(Path(__file__).parents[2] / "examples/cartpole.py"))["train"](100)
    assert [values["episode/return"] for _, values in logged] == totals
    assert [values["episode/length"] for _, values in logged] == totals
    assert np.mean(totals[-20:]) > 2 * np.mean(totals[:20])
