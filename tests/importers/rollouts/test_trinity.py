"""The databases here follow trinity-rft 0.6's layout, and are written without it."""

import collections
import pickle
import sqlite3
import struct
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.importers.rollouts import is_rollout_source, read_rollouts
from rlmonitor.importers.rollouts.pickle_data import read_pickle
from rlmonitor.rollouts.steps import Sample
from rlmonitor.schema.errors import BadInput

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


class MakesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@given(PLAIN, st.integers(0, pickle.HIGHEST_PROTOCOL))
def test_plain_data_reads_as_pickle_would(value, protocol):
    assert read_pickle(pickle.dumps([value, value], protocol)) == [value, value]


@given(PLAIN, st.data())
def test_damage_gives_only_our_error(value, data):
    damaged = bytearray(pickle.dumps({"value": value, "array": np.arange(2), "number": np.float32(1)}, 5))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    with suppress(BadInput):
        assert isinstance(read_pickle(bytes(damaged)), dict | list | str | int | float | None)


def test_objects_become_data_or_their_names_and_nothing_runs(tmp_path):
    value = [np.float32(1.5), np.arange(4).reshape(2, 2), collections.OrderedDict(a=(1,)), MakesFile(tmp_path / "ran")]
    *data, name = read_pickle(pickle.dumps(value, 5))
    assert data == [1.5, [[0, 1], [2, 3]], {"a": [1]}] and name.endswith("Path.touch>")
    assert not (tmp_path / "ran").exists()


def blob(batch, **more):
    item = {"eid": {"batch": batch, "task": 9, "step": 0}, "reward": -1, "prompt_length": 2, "response_text": "r"}
    metadata = pickle.dumps({"version": 1, "num_items": 1, "items": [item | more]}, 5)
    arrays = {
        "0:tokens": np.arange(5, dtype="i4"),
        "0:logprobs": np.full(3, -0.5, "f4"),
        "0:action_mask": np.arange(5) > 2,
    }
    tensors = safetensors.numpy.save(arrays)
    return b"TRXP\x01" + struct.pack("<QQ", len(metadata), len(tensors)) + metadata + tensors


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "buffer #1?.db"
    blobs = [
        blob(2),
        blob(1, truncate_status="response_truncated"),
        blob(2)[:-9],
        None,
        pickle.dumps([]),
        blob("2/eval"),
    ]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript("""
            CREATE TABLE "a "" b" (id INTEGER PRIMARY KEY, task_id, run_id, msg_id, model_version, reward, consumed);
            CREATE TABLE sft (id INTEGER PRIMARY KEY, message_list);
            INSERT INTO sft VALUES (1, '[{"role": "assistant", "content": "hi"}]');
        """)
        for table, content in (('"a "" b_blob"', blobs), ("sft_blob", [blob("")])):
            connection.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, experience_bytes)")
            connection.executemany(
                f"INSERT INTO {table} VALUES (?, ?)", [row for row in enumerate(content, 1) if row[1]]
            )
        connection.executemany('INSERT INTO "a "" b" VALUES (?, ?, 0, NULL, 3, 0.5, 0)', enumerate("7" * 6, 1))
    return path


def test_reads_both_kinds_and_reports_bad_rows(database):
    before, problems = database.read_bytes(), []
    assert is_rollout_source(database)
    batches = [Sample(keep="all")(step.batch) for step in read_rollouts(database, report=problems.append)]
    assert [(batch.step, batch.validation) for batch in batches] == [(1, False), (2, False), (2, True), (0, False)]
    [rollout] = batches[0].rollouts
    assert (rollout.group, rollout.task_id, rollout.reward, rollout.model_version) == ("1/7", "7", 0.5, 3)
    assert (rollout.token_ids.tolist(), rollout.action_mask.tolist()) == ([2, 3, 4], [False, True, True])
    assert (rollout.rollout_logprobs.tolist(), rollout.finish_reason) == ([-0.5] * 3, "length")
    assert batches[3].rollouts[0].messages == [{"role": "assistant", "content": "hi"}]
    assert [problem.position[-4:] for problem in problems] == ["id 3", "id 4", "id 5"]
    assert database.read_bytes() == before


def test_another_database_is_not_claimed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE kernels (id)")
    assert not is_rollout_source(tmp_path / "other.db")
