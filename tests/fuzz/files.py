"""Targets that are files or text. Each either reads its input or refuses it with `BadInput`."""

import gzip
import json
import pickle
from collections import OrderedDict
from importlib.resources import files

import msgspec
import numpy as np

from rlmonitor.collector.segment import Segment
from rlmonitor.collector.spool import LABEL_FILE, Label, Spool, drop_report, find_spools
from rlmonitor.hardware.ascend import parse_table
from rlmonitor.importers.logs.diagnose import diagnose
from rlmonitor.importers.logs.reading import read_log
from rlmonitor.importers.rollouts import read_rollouts
from rlmonitor.importers.rollouts.pickle_data import read_pickle
from rlmonitor.objectives.algorithms import read_algorithm
from rlmonitor.profiles.batch import Runner
from rlmonitor.profiles.check import check_profiles
from rlmonitor.rollouts.packing import pack_step
from rlmonitor.rollouts.steps import Sample, Statistics
from rlmonitor.schema.hardware import DeviceReading
from rlmonitor.schema.records import Job
from rlmonitor.schema.rollouts import RolloutStep
from rlmonitor.server.datasource.selectors import parse_selector
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from rlmonitor.settings.model import Settings
from tests.hardware.fakes import npu_table
from tests.importers.logs import writers
from tests.importers.rollouts.test_rollout_files import dump
from tests.importers.rollouts.test_trinity import blob
from tests.profiles.files import database, write
from tests.profiles.test_damage import WRITERS

LOG_WRITERS = {
    name: getattr(writers, name)
    for name in (
        "verl_console",
        "verl_file",
        "json_lines",
        "csv_table",
        "trl_console",
        "trainer_state",
        "tensorboard",
        "wandb",
    )
} | {"gzip": lambda rows: gzip.compress(writers.json_lines(rows))}


def log(data, folder):
    diagnose(read_log(write(folder / "log", data)), Settings())


def rollouts(data, folder):
    """What a reader gives, the server must take."""
    for step in read_rollouts(write(folder / "1.json", data), report=str):
        packed = pack_step(Sample(keep="all")(Statistics()(step.batch)))
        msgspec.msgpack.decode(msgspec.msgpack.encode(packed), type=list[RolloutStep])


def flat_rollouts(_):
    own = {"step": 1, "response": "ab", "reward": 1, "tokens": ["a", "b"], "logprobs": [-1.0, -2.0], "info": {"a": 1}}
    records = [dump(1, uid="a_b_0_0", acc=True), dump(2), own | {"messages": [{"role": "user", "content": "q"}]}]
    return ["\n".join(map(json.dumps, records)).encode(), json.dumps(records).encode()]


def unipo_rollouts(_):
    response = {"reward": 1, "response_text": "hi", "tokens": {"ids": [1, 2], "strings": ["h", "i"], "prob": [1, 0.5]}}
    entry = {"step": 0, "metrics": {"reward": 0.5}, "prompts": [{"prompt": "q", "responses": [response]}]}
    header = {"type": "header", "algorithm": "grpo"}
    return [
        json.dumps({"header": header, "entries": [entry]}).encode(),
        f"{json.dumps(header)}\n{json.dumps(entry)}".encode(),
    ]


def trl_rollouts(folder):
    import pyarrow.parquet

    table = {"step": [1], "prompt": [[{"role": "user", "content": "q"}]], "completion": ["a"], "right": [1.0]}
    pyarrow.parquet.write_table(pyarrow.table(table), folder / "table", compression="none")
    return [(folder / "table").read_bytes()]


def trinity_rollouts(folder):
    tables = {"t": [{"id": 1, "task_id": "7", "reward": 0.5}], "t_blob": [{"id": 1, "experience_bytes": blob(2)}]}
    return [database(folder / "buffer", tables).read_bytes()]


def pickled(data, _):
    json.dumps(read_pickle(data))


def pickles(_):
    shared = [1, 2.5, "text", b"bytes", None, 2**70]
    value = {"a": shared, "b": (shared, {3}), "c": OrderedDict(d=np.float32(1)), "e": np.arange(6).reshape(2, 3)}
    return [pickle.dumps(value, protocol) for protocol in (0, 2, 5)]


def profile(kind, data, folder):
    WRITERS[kind](folder).write_bytes(data)
    check_profiles(folder, Runner(jobs=1))


def segment(data, folder):
    parcels, _ = Segment(write(folder / "0-1.segment", data)).read()
    assert sum(len(parcel.payload) for parcel in parcels) <= len(data)


def segments(folder):
    (made := Segment(folder / "0-1.segment")).append([drop_report("full", count, "same") for count in (1, 2)])
    return [made.path.read_bytes()]


def label(data, folder):
    write(folder / "j.0" / LABEL_FILE, data)
    find_spools(folder)
    Spool.open(folder / "j.0")


def labels(_):
    return [msgspec.json.encode(Label(job=Job(run="a/b", id="j", started_ns=1), host="h", created_ns=1))]


def settings(data, folder):
    write(Home(folder).config, data)
    load_settings(Home(folder))


def settings_files(_):
    return [msgspec.json.encode(Settings()), b"port: &p 8642\nalerts: {<<: {notify: false}}\nlinger_seconds: *p\n"]


def algorithm(data, folder):
    read_algorithm(write(folder / "own.yaml", data))


def algorithms(_):
    card = {"id": "own", "title": "t", "when": {"masked": False}, "lines": [{"formula": "A = -sqrt(R) / 2 ** R"}]}
    built_in = files("rlmonitor.objectives").joinpath("algorithms/grpo.yaml").read_bytes()
    return [built_in, json.dumps({"name": "Own", "parameters": {"kl_coef": 0.1}, "cards": [card]}).encode()]


def npu_smi(data, _):
    """One device that the server refuses would cost the whole reading."""
    msgspec.convert(msgspec.to_builtins(parse_table(data.decode(errors="replace"))), list[DeviceReading])


def npu_tables(_):
    chip = "0 910B|OK|93.6 40 0 / 0|0 1|0000:C1:00.0|12 0 / 0 3161 / 65536"
    return [npu_table(chip, second_id=second).encode() for second in ("", "Phy-ID")]


def selector(data, _):
    parsed = parse_selector(data.decode(errors="replace"))
    for matcher in parsed.matchers:
        parsed.admits(matcher.label, "a" * 512)
