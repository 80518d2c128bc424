import os
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from rlmonitor.pipeline import StepFailed
from rlmonitor.rollouts.batch import Columns, RolloutBatch
from rlmonitor.rollouts.packing import unpack_rollout
from rlmonitor.rollouts.processor import RolloutProcessor, rollout_pipeline
from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.rollouts import RolloutSettings


def process(batch, **settings):
    processor = RolloutProcessor(rollout_pipeline(RolloutSettings(**settings)))
    return processor.process(processor.capture(batch))


def kept(processed):
    return [unpack_rollout(stored) for part in processed for stored in part.rollouts]


def long_batch(groups, size, tokens, tokenizer=None, asked=None):
    def fetch(rows, fields):
        if asked is not None:
            asked.append((rows, fields))
        for row in rows:
            random = np.random.default_rng(row)
            figures = {name: -random.random(tokens) for name in ("old_logprobs", "rollout_logprobs", "ref_logprobs")}
            yield {"token_ids": random.integers(97, 123, tokens), "response": "word " * tokens, **figures}

    count = groups * size
    columns = Columns(reward=np.arange(count) % 7, group=np.arange(count) % groups, length=np.full(count, tokens))
    return RolloutBatch(step=1, columns=columns, fetch=fetch, tokenizer=tokenizer)


def test_statistics_cover_every_rollout():
    rewards = [0, 0, 1, 1, 0, 1, 0.1, 0.1]
    rollouts = [
        {
            "response": "text",
            "reward": reward,
            "group": index // 2,
            "rewards": {"format": 0.5} if index else {},
            "data_source": "math" if index < 6 else "code",
            "finish_reason": "length" if index == 0 else "stop",
            "model_version": 8,
            "turns": 2,
            "token_ids": [1, 2, 3, 4] * 2 + [9] * index,
            "action_mask": [1] * 8 + [0] * index,
            "old_logprobs": [np.log(0.5)] * 8 + [0] * index,
            "rollout_logprobs": [np.log(0.4)] * 8 + [-9] * index,
        }
        for index, reward in enumerate(rewards)
    ]
    processed = process(RolloutBatch.from_rollouts(rollouts, step=12), keep="none")
    expected = {
        "reward/mean": 0.4,
        "reward/std": np.std(rewards, ddof=1),
        "component/format/mean": 0.5,
        "reward/p10": 0,
        "reward/p50": 0.1,
        "reward/p90": 1,
        "length/mean": 11.5,
        "length/p10": 8.7,
        "length/p50": 11.5,
        "length/p90": 14.3,
        "length/max": 15,
        "source/math/reward_mean": 0.5,
        "source/math/reward_std": 0.3**0.5,
        "source/code/reward_mean": 0.1,
        "source/code/reward_std": 0,
        "groups/zero_variance": 0.75,
        "groups/all_wrong": 0.5,
        "groups/all_right": 0.25,
        "truncated": 1 / 8,
        "turns/mean": 2,
        "staleness/mean": 3,
        "sampler_gap": 0.1,
        "repetition": 1 / 5,
    }
    assert processed[0].figures.scalars == pytest.approx({f"rollouts/{key}": value for key, value in expected.items()})
    assert [(part.total, part.action_tokens, part.rollouts) for part in processed] == [(8, 64, [])]


def test_a_figure_without_input_is_left_out():
    batch = RolloutBatch.from_rollouts([{"response": "a", "reward": 1}, {"response": "b"}], step=1, validation=True)
    assert set(process(batch)[0].figures.scalars) == {
        f"val-rollouts/reward/{n}" for n in ("mean", "p10", "p50", "p90", "missing")
    }
    assert process(RolloutBatch.from_rollouts([], step=1))[0].figures.scalars == {}


def test_keeps_whole_groups_and_says_why():
    rollouts = [
        {
            "response": "text",
            "group": (group := index % 50),
            "reward": {3: 9, 4: -9}.get(group, 0),
            "old_logprobs": [-1] * (20 if index == 55 else 5),
            "rollout_logprobs": [-3 if index == 106 else -1] * (20 if index == 55 else 5),
        }
        for index in range(200)
    ]
    sample = kept(process(RolloutBatch.from_rollouts(rollouts, step=1), groups=1))
    groups = {reason: rollout.group for rollout in sample for reason in rollout.kept}
    assert groups == {"best": "3", "worst": "4", "longest": "5", "gap": "6", "random": groups["random"]}
    assert sorted(rollout.index for rollout in sample) == [n for n in range(200) if str(n % 50) in groups.values()]
    assert {rollout.group_size for rollout in sample} == {4}


def test_fetches_few_rows_and_fits_two_megabytes(byte_tokenizer):
    asked = []
    processed = process(long_batch(256, 16, 4096, byte_tokenizer, asked))
    assert len(asked[0][0]) == 256 and len(asked[1][0]) <= 80 and len(asked) == 2
    assert 1_000_000 < len(msgspec.msgpack.encode(processed)) <= 2_000_000
    sample = kept(processed)
    assert len(sample) % 16 == 0 and len(sample) > 16
    assert all(len(rollout.tokens) == 4096 and not rollout.cut for rollout in sample[:16])
    assert all(rollout.cut and rollout.length == 4096 and rollout.response for rollout in sample[16:])


def test_a_group_that_is_too_large_is_shortened_not_lost():
    processed = process(long_batch(2, 16, 32_000))
    assert len(msgspec.msgpack.encode(processed)) <= 2_000_000
    first = kept(processed)[:16]
    assert len({rollout.group for rollout in first}) == 1
    assert all(rollout.cut and 1000 < rollout.token_count < rollout.length == 32_000 for rollout in first)


def test_keeping_all_comes_in_parts():
    processed = process(long_batch(40, 4, 4096), keep="all")
    assert [part.part for part in processed] == list(range(len(processed))) != [0]
    assert sorted(rollout.index for rollout in kept(processed) if not rollout.cut) == list(range(160))


def test_long_messages_and_info_are_cut_in_the_middle():
    long = "start" + "x" * 5000 + "end"
    given = {"response": long, "messages": [{"role": "tool", "content": long}], "info": {"list": list(range(5000))}}
    [rollout] = kept(process(RolloutBatch.from_rollouts([given], step=1), max_chars=500))
    for text in (rollout.response, rollout.messages[0]["content"]):
        assert text.startswith("start") and text.endswith("end") and len(text) < 600
    assert rollout.cut and rollout.info == {"note": "Too large to store."}


def test_capture_copies_and_never_changes_its_input():
    given = {"response": "sk-" + "a1" * 12, "token_ids": np.array([1, 2], np.int32), "info": {"list": [1]}}
    processor = RolloutProcessor(rollout_pipeline())
    captured = processor.capture(RolloutBatch.from_rollouts([given], step=1))
    given["token_ids"][0] = given["info"]["list"][0] = 7
    assert captured.fetch is None
    assert (captured.rollouts[0].token_ids.tolist(), captured.rollouts[0].info) == ([1, 2], {"list": [1]})
    processor.process(captured)
    assert given["token_ids"].tolist() == [7, 2]


def test_a_broken_step_gives_nothing_to_send():
    pipeline = rollout_pipeline()
    pipeline.insert(3, lambda batch: batch.rollouts[99])
    processor = RolloutProcessor(pipeline)
    with pytest.raises(StepFailed, match="step 3"):
        processor.process(processor.capture(long_batch(1, 1, 1)))
    with pytest.raises(StepFailed, match="rollout 0: `tokens` must be strings"):
        processor.capture(RolloutBatch.from_rollouts([{"tokens": [1]}], step=1))


def test_a_saved_pipeline_loads_alike_and_cannot_drop_redaction(tmp_path):
    pipeline = rollout_pipeline(RolloutSettings(groups=3))
    pipeline.save(tmp_path)
    assert rollout_pipeline(RolloutSettings(pipeline=str(tmp_path))).steps == pipeline.steps
    (tmp_path / "bare.yaml").write_text("steps: [{step: sample}, {step: truncate}]")
    assert rollout_pipeline(RolloutSettings(pipeline=str(tmp_path / "bare.yaml"))).step_names[1] == "redact"
    (tmp_path / "bad.yaml").write_text("steps: [{step: sample, config: {keep: most}}]")
    with pytest.raises(BadInput, match=r"`keep`.*most"):
        rollout_pipeline(RolloutSettings(pipeline=str(tmp_path / "bad.yaml")))


def test_imports_neither_torch_nor_the_server():
    code = "import sys, rlmonitor.rollouts.processor; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"torch", "fastapi", "rlmonitor.store", "rlmonitor.server", "huggingface_hub"}.isdisjoint(modules)


@pytest.mark.trainer
@pytest.mark.skipif("RL_VERL_PYTHON" not in os.environ, reason="RL_VERL_PYTHON names no interpreter with torch")
def test_takes_real_tensors():
    code = """
import torch
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.steps import Sample
figures = torch.tensor([0.5, -2.0], dtype=torch.bfloat16, requires_grad=True)
given = dict(reward=torch.tensor(2.0), group=torch.tensor(3), token_ids=torch.tensor([4, 5]), advantages=figures)
batch = Sample()(RolloutBatch.from_rollouts([given | dict(action_mask=torch.tensor([1, 0]))], step=1))
[kept] = batch.rollouts
print(kept.reward, kept.group, kept.token_ids.tolist(), kept.advantages.tolist(), batch.action_tokens)
"""
    # Our packages come after the interpreter's own, which may lack them.
    paths = f"import sys; sys.path += {sys.path!r}\n"
    result = subprocess.run([os.environ["RL_VERL_PYTHON"], "-c", paths + code], capture_output=True, text=True)
    assert result.stdout == "2.0 3 [4, 5] [0.5, -2.0] 1\n", result.stderr
