from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.packing import to_record
from rlmonitor.rollouts.processor import rollout_pipeline
from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.rollouts import RolloutSettings

BODY = "Zq9" * 8
KEY = f"sk-{BODY}"


def redacted(fields, tokenizer=None, **settings):
    batch = RolloutBatch.from_rollouts([fields], step=1, tokenizer=tokenizer)
    return rollout_pipeline(RolloutSettings(**settings))(batch).rollouts[0]


@pytest.mark.parametrize(
    "text",
    [
        f"use {KEY}.",
        f"密钥{KEY}",
        f"hf_{BODY}",
        f"ghp_{BODY}",
        f"export OPENAI_API_KEY={BODY}",
        f'{{\\"password\\": \\"{BODY}\\"}}',
        f"İ PASSWORD = '{BODY}'",
        f"Authorization: Bearer {BODY}",
        f"postgres://me:{BODY}@db/x",
        f"http://host/?token={BODY}&a=1",
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}",
    ],
)
def test_secrets_go_by_default(text):
    rollout = redacted({"response": text})
    assert "Zq9" not in rollout.response and "[redacted]" in rollout.response and rollout.redacted


@pytest.mark.parametrize(
    "text",
    [
        "Basic trigonometry gives the secret: practice.",
        "password = input('Password: ')\ntoken = tokens[0]\nsort_key = 'column_1'\napi_key = load_key_v2(path)",
        "eos_token: '<|end_of_text_1|>'",
        "a risk-adjusted-return-on-capital-2024 task-oriented-dialogue-model",
        "ssh://git@example.org and the bearer of responsibilities",
    ],
)
def test_prose_and_code_stay(text):
    rollout = redacted({"response": text, "token_ids": [1], "info": {"pass": True}})
    assert (rollout.response, rollout.token_ids.tolist(), rollout.redacted) == (text, [1], False)


def test_every_field_is_covered_and_groups_stay_apart():
    fields = dict.fromkeys(("prompt", "response", "task_id", "data_source", "finish_reason"), KEY)
    fields |= {"messages": [{"tool_calls": [{"arguments": KEY}]}], "info": {KEY: [KEY], "db": {"password": "Zq9"}}}
    fields |= {"rewards": {KEY: 1}, "metrics": {KEY: 1}, "reward": 1, "prompt_ids": [1]}
    batch = rollout_pipeline()(RolloutBatch.from_rollouts([fields | {"group": KEY + n} for n in "12"], step=1))
    assert "Zq9" not in repr([batch.scalars, *map(to_record, batch.rollouts)])
    assert len({rollout.group for rollout in batch.rollouts}) == 2
    assert batch.rollouts[0].prompt_ids is None


@given(st.sets(st.integers(0, 45)))
def test_nothing_can_be_rebuilt_however_the_tokens_fall(cuts):
    text = f"my key is {KEY} and so on"
    edges = [0, *sorted(cuts), len(text)]
    tokens = [text[start:end] for start, end in pairwise(edges)]
    ids = list(range(len(tokens)))
    rollout = redacted({"response": text, "tokens": tokens, "token_ids": ids, "logprobs": [-1] * len(ids)})
    for index, (start, end) in enumerate(pairwise(edges)):
        if max(start, 10) < min(end, 10 + len(KEY)):
            assert rollout.tokens[index] in ("[redacted]", "")
            assert rollout.token_ids[index] == -1 and np.isnan(rollout.logprobs[index])
        elif end > start:
            assert (rollout.tokens[index], rollout.token_ids[index]) == (tokens[index], index)


def test_a_users_pattern_takes_each_byte_of_a_split_character(byte_tokenizer):
    rollout = redacted({"token_ids": list("hi 张三!".encode())}, byte_tokenizer, redact=("张三",))
    assert rollout.response == "".join(rollout.tokens) == "hi [redacted]!"
    assert rollout.token_ids.tolist() == [*b"hi ", *[-1] * 6, *b"!"]


def test_a_special_token_inside_a_secret_does_not_save_it(byte_tokenizer):
    rollout = redacted({"token_ids": [*KEY[:9].encode(), 256, *KEY[9:].encode()]}, byte_tokenizer)
    assert "".join(rollout.tokens) == "[redacted]" and set(rollout.token_ids) == {-1}


def test_ids_that_cannot_be_read_go_when_they_might_hold_a_secret():
    assert redacted({"response": KEY, "token_ids": [5, 6]}).token_ids.tolist() == [-1, -1]
    assert redacted({"token_ids": [5, 6]}).token_ids is None
    assert redacted({"token_ids": [5, 6]}, redact_secrets=False).token_ids.tolist() == [5, 6]


def test_an_echo_without_its_label_goes_too():
    rollout = redacted({"prompt": "password: hunter2024", "response": "It is hunter2024."})
    assert rollout.response == "It is [redacted]."


def test_a_plain_word_under_a_secret_name_goes_only_there():
    rollout = redacted({"response": "elephant", "info": {"secret": "elephant"}})
    assert (rollout.response, rollout.info) == ("elephant", {"secret": "[redacted]"})


def test_whatever_a_users_step_adds_is_redacted():
    def annotate(batch):
        batch.rollouts[0].info["error"] = (RuntimeError(KEY),)
        return batch

    pipeline = rollout_pipeline()
    pipeline.insert(3, annotate)
    batch = pipeline(RolloutBatch.from_rollouts([{"response": "a"}], step=1))
    assert batch.rollouts[0].info == {"error": ["[redacted]"]}


def test_redaction_comes_before_truncation():
    assert "Zq" not in redacted({"response": f"a {KEY} " + "b" * 99}, max_chars=20).response


def test_a_bad_pattern_is_refused_without_being_quoted():
    with pytest.raises(BadInput, match="pattern 2 is not a regular expression") as caught:
        rollout_pipeline(RolloutSettings(redact=("fine", "hunter2(")))
    assert "hunter2" not in str(caught.value)
