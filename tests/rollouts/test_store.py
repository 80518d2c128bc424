"""The store and the API, in this process."""

import json
import math
import struct
from itertools import count

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.merging import merge_figures
from rlmonitor.rollouts.processor import RolloutProcessor, rollout_pipeline
from rlmonitor.schema import wire
from rlmonitor.schema.records import Batch, End, Job, Process, Steps
from rlmonitor.server.app import create_app
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.settings.rollouts import RolloutSettings
from rlmonitor.store.rollouts import chunks, reader

WORDS = ["alpha", "Beta", "100%", "a_b", "\\boxed{7}", "数学", "STRASSE", "Straße", "x"]


def process(rollouts, step, validation=False, **options):
    processor = RolloutProcessor(rollout_pipeline(RolloutSettings(**{"keep": "all", **options})))
    return processor.process(processor.capture(RolloutBatch.from_rollouts(rollouts, step=step, validation=validation)))


class Store:
    def __init__(self, home):
        self.home, self.sequence = Home(home), count()
        self.start()

    def start(self):
        self.monitor = Monitor(self.home, Settings())
        self.http = TestClient(create_app(self.monitor, "token"), headers={"Authorization": "Bearer token"})

    def send(self, attempt=1, **content):
        batch = Batch(sender=Process(id="trainer"), sequence=next(self.sequence), **content)
        job = Job(run="p/r", id=f"job-{attempt}", started_ns=attempt)
        body = wire.encode_upload(job, [wire.pack(batch, wire.Priority.STEPS).payload])
        self.monitor.ingest(body)
        return body

    def log(self, rollouts, step, attempt=1, validation=False, **options):
        return self.send(attempt, rollouts=process(rollouts, step, validation, **options))

    def get(self, path="rollouts", status=200, **query):
        response = self.http.get(f"/api/v1/{path}", params={"run": "p/r", **query})
        assert response.status_code == status, response.text
        return response.text if path.endswith("export") else response.json()

    def responses(self, **query):
        return [rollout["response"] for rollout in self.get(**query)["rollouts"]]


@pytest.fixture
def store(home):
    opened = Store(home)
    yield opened
    opened.monitor.close()


@pytest.fixture
def varied(store, monkeypatch):
    """Rows in several chunks, and some in none yet."""
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", 37)
    random, rows = np.random.default_rng(0), []
    for step in range(1, 11):
        batch = [
            {
                "prompt": f"Question {row // 4}",
                "response": " ".join(random.choice(WORDS, 3)) + f" #{step}.{row}",
                "reward": None if row == 5 else float(random.integers(4)),
                "group": row // 4,
                "task_id": f"task-{row % 3}",
                "data_source": ["math", "code"][row // 4 % 2],
                "model_version": step - row % 2,
            }
            for row in range(24)
        ]
        store.log(batch, step)
        rows += [row | {"step": step} for row in batch]
    return rows


def bound(strategy):
    return st.none() | strategy


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.fixed_dictionaries(
        {"offset": st.integers(0, 12), "limit": st.integers(0, 30), "order": st.sampled_from(["asc", "desc"])},
        optional={
            "step": st.integers(0, 10),
            "reward_min": st.integers(0, 3),
            "version_max": st.integers(0, 10),
            "task_id": st.just("task-1"),
            "data_source": st.just("math"),
            "q": st.sampled_from([*WORDS, "ALPHA beta", "%", "_", "a_", "ha b", "学", "question 3", "#7.", "absent"]),
        },
    ),
    st.sampled_from(["step", "reward", "model_version"]),
)
def test_a_page_is_what_a_plain_scan_gives(store, varied, query, sort):
    def matches(row):
        return (
            all(row[name] == query.get(name, row[name]) for name in ("step", "task_id", "data_source"))
            and ("reward_min" not in query or (row["reward"] is not None and row["reward"] >= query["reward_min"]))
            and row["model_version"] <= query.get("version_max", 99)
            and any(query.get("q", "").casefold() in row[name].casefold() for name in ("prompt", "response"))
        )

    sign = 1 if query["order"] == "asc" else -1
    wanted = sorted(filter(matches, varied), key=lambda row: math.inf if row[sort] is None else sign * row[sort])
    page = store.get(sort=sort, **query)
    assert page["total"] == len(wanted) and page["total_is_exact"]
    assert [row["response"] for row in page["rollouts"]] == [
        row["response"] for row in wanted[query["offset"] :][: query["limit"]]
    ]


def test_a_very_common_text_gets_an_exact_page_and_a_flagged_total(store, varied, monkeypatch):
    exact = store.get(q="x", sort="reward", limit=5)
    monkeypatch.setattr(reader, "_COUNTING_COST", 0)
    monkeypatch.setattr(reader, "_ESTIMATED_FROM", 100)
    quick = store.get(q="x", sort="reward", limit=5)
    assert quick["rollouts"] == exact["rollouts"] and not quick["total_is_exact"]
    assert quick["total"] == pytest.approx(exact["total"], rel=0.2)
    assert store.get(q="x", sort="reward", limit=5, exact=True) == exact


def test_follows_one_prompt_across_training(store, varied):
    first = store.get(prompt="Question 2", reward_max=3, version_min=0, step_min=3, step_max=4)
    assert [row["step"] for row in first["rollouts"]] == [3] * 4 + [4] * 4
    assert store.get(prompt_id=first["rollouts"][0]["prompt_id"])["total"] == 40
    assert store.responses(step=2, group="1") == [row["response"] for row in varied[28:32]]


def test_gives_a_rollout_in_full_with_its_group(store):
    tokens = {"tokens": ["a", "<b>"], "token_ids": [4, 5], "old_logprobs": [-0.5, math.nan]}
    chat = [{"role": "assistant", "tool_calls": [{"function": {"name": "Calculator"}}]}]
    store.log(
        [{"prompt": "p", "group": 0, "reward": reward, "messages": chat, **tokens} for reward in (1, math.inf)], 3
    )
    store.log([{"prompt": "another", "response": "r" * 999, "group": 0}], 3)
    found = store.get("rollout", id=2)
    assert found["rollout"]["old_logprobs"] == [-0.5, None] and found["rollout"]["messages"] == chat
    assert [each["reward"] for each in found["group"]] == [1, "+Inf"] and found["member"] == 1
    assert (found["step"]["total"], found["step"]["is_sample"]) == (3, False)
    assert store.get(q="calculator")["total"] == 2 and store.get(q="assistant")["total"] == 0
    previews = store.get(detail="preview")["rollouts"]
    assert "tokens" not in previews[0] and len(previews[2]["response"]) < 400
    assert "no rollout 4" in store.get("rollout", 404, id=4)["detail"]


@pytest.mark.parametrize("query", [{"q": "a\0"}, {"sort": "colour"}, {"step": "x"}, {"limit": -1}])
def test_refuses_a_bad_query_by_name(store, query):
    store.log([{"response": "a"}], 1)
    response = store.http.get("/api/v1/rollouts", params={"run": "p/r", **query})
    assert response.status_code in (400, 422) and next(iter(query)) in response.json()["detail"]


def test_huge_bounds_match_nothing(store):
    store.log([{"response": "a", "model_version": 1}], 1)
    assert [store.get(**{name: 10**400})["total"] for name in ("step", "version_min", "prompt_id")] == [0, 0, 0]


def test_a_resume_replaces_the_steps_that_it_repeats(store):
    for step in (1, 2, 3, 4):
        store.log([{"response": f"old {step}"}], step)
    store.log([{"response": "old check"}], 2, validation=True)
    store.log([{"response": "new check"}], 2, attempt=2, validation=True)
    repeated = store.log([{"response": "new 3"}], 3, attempt=2)
    store.monitor.ingest(repeated)
    assert store.responses(validation=False) == ["old 1", "old 2", "new 3"]
    assert store.responses(validation=True) == ["new check"]
    assert store.get(attempt=1)["total"] == 5
    assert [(each["step"], each["attempt"]) for each in store.get("rollouts/steps")] == [(1, 1), (2, 1), (2, 2), (3, 2)]
    store.send(3, steps=[Steps(["loss"], [2], [0], struct.pack("<d", 1))])
    assert store.responses() == ["old 1"]


def test_says_when_it_shows_a_sample_and_exports_it_so(store):
    store.log([{"response": f"{row}", "reward": row, "group": row // 4} for row in range(400)], 1, keep="sample")
    page, (step,) = store.get(limit=1), store.get("rollouts/steps")
    assert page["is_sample"] and (page["kept"], page["made"]) == (page["total"], 400) == (step["kept"], step["total"])
    lines = [json.loads(line) for line in store.get("rollouts/export", reward_min=396).splitlines()]
    assert [(line["reward"], line["total"], line["step"]) for line in lines] == [(r, 400, 1) for r in range(396, 400)]


def test_the_batches_of_a_step_share_its_bytes(store):
    for call in range(12):
        store.log([{"response": "word " * 1000, "group": call}] * 2, 1, keep="sample", step_bytes=50_000)
    (step,) = store.get("rollouts/steps")
    assert (step["total"], step["kept"]) == (24, 8)


ROLLOUTS = st.fixed_dictionaries(
    {
        "response": st.just("r"),
        "reward": bound(st.sampled_from([0.0, 0.1, 1.0])),
        "group": bound(st.integers(0, 3)),
        "data_source": bound(st.sampled_from("ab")),
        "rewards": st.dictionaries(st.sampled_from("xy"), st.floats(-9, 9)),
        "finish_reason": st.sampled_from([None, "stop", "length"]),
        "token_ids": bound(st.lists(st.integers(0, 1), max_size=9)),
    }
)


@settings(max_examples=30)
@given(st.lists(st.lists(ROLLOUTS, min_size=1, max_size=6), min_size=2, max_size=4))
def test_several_batches_give_the_figures_of_one(batches):
    merged = merge_figures([process(batch, 1)[0].figures for batch in batches], validation=False)
    assert merged == pytest.approx(process([row for batch in batches for row in batch], 1)[0].figures.scalars, abs=1e-9)


def test_groups_numbered_alike_in_two_batches_stay_apart():
    batches = [[{"prompt": f"{reward}", "response": "r", "reward": reward, "group": 0}] * 2 for reward in (0, 1)]
    merged = merge_figures([process(batch, 1)[0].figures for batch in batches], validation=False)
    assert (merged["rollouts/groups/zero_variance"], merged["rollouts/groups/all_wrong"]) == (1, 0.5)


def test_scalars_wait_for_the_rest_of_their_step_even_across_a_restart(store):
    def means():
        return store.get("series", key="rollouts/reward/mean")["values"]

    for step, reward in [(1, 0), (1, 1), (2, 1)]:
        store.log([{"response": "r", "reward": reward}], step)
    assert means() == [0.5]
    store.monitor.close()
    store.start()
    store.log([{"response": "r", "reward": 3}], 2)
    store.log([{"response": "r", "reward": 7}], 3)
    assert means() == [0.5, 2]
    store.send(end=End(time_ns=1))
    assert means() == [0.5, 2, 7]


def test_detectors_judge_the_whole_step_and_not_its_first_call(store):
    random = np.random.default_rng(0)
    for step in range(1, 141):
        store.log([{"response": "r", "reward": 0.8}], step, keep="none")
        reward = 0.8 * (step < 100) + random.normal(0, 0.01)
        store.log([{"response": "r", "reward": reward}] * 7, step, keep="none")
    (alert,) = [each for each in store.get("alerts") if each["severity"] == "critical"]
    assert alert["name"] == "reward_collapse" and 100 <= alert["step"] < 140
    assert 'key="rollouts/reward/mean"' in store.http.get("/metrics").text


def test_a_page_of_several_megabytes_comes_whole(store):
    responses = [f"{number} " + "word " * 4000 for number in range(150)]
    store.log([{"prompt": "p", "response": each, "reward": 1} for each in responses], 1)
    assert sorted(each["response"] for each in store.get(limit=150)["rollouts"]) == sorted(responses)
