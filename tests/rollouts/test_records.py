import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from isal import isal_zlib

from rlmonitor.rollouts.batch import Columns, RolloutBatch
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.rollouts.packing import pack_rollout, unpack_rollout
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Rollout, StoredRollout


def travel(rollout):
    return unpack_rollout(msgspec.msgpack.decode(msgspec.msgpack.encode(pack_rollout(rollout)), type=StoredRollout))


@given(st.lists(st.tuples(st.text(), st.integers(0, 2**31 - 1), st.booleans(), st.floats(width=32))), st.text())
def test_tokens_survive_the_wire_exactly(entries, text):
    tokens, ids, mask, figures = ([entry[column] for entry in entries] for column in range(4))
    back = travel(Rollout(response=text, tokens=tokens, token_ids=ids, action_mask=mask, advantages=figures))
    assert (back.response, back.tokens, back.length) == (text, tokens, len(entries))
    assert (back.token_ids.tolist(), back.action_mask.tolist()) == (ids, mask)
    np.testing.assert_array_equal(back.advantages, figures)


def test_takes_what_users_have():
    circular = {}
    circular["self"] = circular
    given = {
        "prompt": [{"role": "user", "content": [{"type": "text", "text": "2+2?"}]}],
        "response": "four \ud800",
        "reward": np.float32(0.5),
        "group": np.int64(3),
        "rewards": {"right": True, "skipped": None},
        "seed": 2**70,
        "info": {"array": np.arange(2), 7: circular},
    }
    back = travel(to_rollout(given))
    assert (back.prompt, back.response, back.reward, back.group) == ("2+2?", "four ?", 0.5, "3")
    assert (back.rewards, back.info["seed"], back.info["array"]) == ({"right": 1}, str(2**70), [0, 1])
    assert [message["role"] for message in back.messages] == ["user", "assistant"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"token_ids": [1, 2, 3], "logprobs": [0.1, 0.2]}, "`token_ids` has 3, `logprobs` has 2"),
        ({"logprobs": np.zeros((1, 3))}, "`logprobs` must be a flat list"),
        ({"tokens": "abc"}, "`tokens` must be a flat list"),
        ({"reward": "high"}, "`reward` must be a number"),
        ({"rewards": [1]}, "`rewards` must be a dict"),
        ({"model_version": 1.5}, "whole number"),
        ({"response": None, "completion": "x"}, "no `response`; its keys are response, completion"),
    ],
)
def test_a_bad_rollout_is_named_with_its_cause(fields, cause):
    with pytest.raises(BadInput, match=f"rollout 1: .*{cause}"):
        RolloutBatch.from_rollouts([{"response": "fine"}, {"response": "x", **fields}], step=1)


def test_columns_must_be_equally_long():
    with pytest.raises(BadInput, match="`length` must have one entry for each of the 2"):
        Columns(reward=[1, 2], length=[1])


@pytest.mark.parametrize(
    "fields",
    [
        {"logprobs": isal_zlib.compress(bytes(7))},
        {"logprobs": isal_zlib.compress(bytes(10**6))},
        {"logprobs": b"not deflated"},
        {"tokens": isal_zlib.compress(msgspec.msgpack.encode([1, 2]))},
        {"tokens": isal_zlib.compress(msgspec.msgpack.encode(["a"]))},
        {"other": isal_zlib.compress(bytes(8))},
    ],
)
def test_the_stored_form_is_validated(fields):
    with pytest.raises(msgspec.ValidationError):
        msgspec.msgpack.decode(msgspec.msgpack.encode({"per_token": [2, fields]}), type=StoredRollout)


@given(st.text(st.characters(exclude_characters="\ufffd", exclude_categories=["Cs"])))
def test_split_characters_stay_readable(byte_tokenizer, text):
    ids = [*text.encode(), 256]
    expected = [piece for character in text for piece in [character, *[""] * (len(character.encode()) - 1)]]
    assert byte_tokenizer.pieces(ids) == [*expected, "<end>"]
    assert byte_tokenizer.text(ids) == text


def test_a_stray_byte_does_not_swallow_its_neighbours(byte_tokenizer):
    assert byte_tokenizer.pieces([97, 0xE4, 98]) == ["a", "\ufffd", "b"]
