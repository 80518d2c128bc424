"""Each target over its seeds and a few seeded mutations, and the inputs that once failed."""

import gzip
import pickle
import sqlite3
from contextlib import closing
from random import Random

import msgspec
import pytest

from rlmonitor.profiles.check import check_profiles
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Heartbeat, Metric, Phase, Start
from rlmonitor.schema.rollouts import RolloutStep, StoredRollout
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store.metrics import MetricWriter
from tests.fuzz import files
from tests.fuzz.served import at, upload
from tests.fuzz.targets import TARGETS
from tests.profiles.files import database
from tests.profiles.test_nsight import TABLES


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_read_and_mutations_are_read_or_refused(name, tmp_path):
    target, random = TARGETS[name], Random(name)
    seeds = target.seeds()
    for number, seed in enumerate(seeds):
        (folder := tmp_path / str(number)).mkdir()
        assert target.read(seed, folder) is not False
    for _ in range(target.quick_runs):
        target.run(target.mutate(random.choice(seeds), random))


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def with_info(info):
    return upload({"rollouts": [RolloutStep(step=1, total=1, rollouts=[StoredRollout(info=info)])]})


def aliases(form):
    """Forty short lines that stand for 2**40 values."""
    return "\n".join(
        ["a0: &a0 {k: 1}", *(f"a{n + 1}: &a{n + 1} {form.replace('N', str(n))}" for n in range(40))]
    ).encode()


def phases(*parents):
    return [Phase(own, parent, "agent_0", "p", at(1), at(2)) for own, parent in parents]


REFUSED = {
    "a key that JSON lacks": ("ingest", lambda: upload({"start": Start(config={"a": {None: 1}})})),
    "a type that JSON lacks": ("ingest", lambda: with_info({"a": msgspec.msgpack.Ext(1, b"")})),
    "deep info": ("ingest", lambda: with_info(nested(400))),
    "deep settings": ("settings", lambda: b"port: " + b"[" * 600),
    "an impossible date": ("settings", lambda: b"host: 2025-13-45"),
    "a wrong tag": ("settings", lambda: b"port: !!bool x"),
    "merged aliases": ("settings", lambda: aliases("{<<: [*aN, *aN]}")),
    "aliases as a key": ("settings", lambda: aliases("[*aN, *aN]") + b"\n*a40 : 1"),
    "an algorithm of merged aliases": ("algorithm", lambda: aliases("{<<: [*aN, *aN]}")),
    "an algorithm with a wrong tag": ("algorithm", lambda: b"name: !!bool x"),
    "a label that is not UTF-8": ("spool-label", lambda: b'{"host": "\xff"}'),
    "a deep label": ("spool-label", lambda: b'{"x":' + b"[" * 100_000),
    "thousands of patterns": ("selector", lambda: b"x{" + b'a=~"a{999}",' * 5000 + b"}"),
    "a long number": ("log-csv-table", lambda: b"9" * 100_000 + b"x\n"),
    "empty lines after a brace": ("log-trainer-state", lambda: b"{" + b"\n" * 300_000),
    "a gzip bomb": ("log-gzip", lambda: gzip.compress(bytes(1 << 20)) * 160),
    "a column that is not UTF-8": (
        "rollouts-trinity",
        lambda: TARGETS["rollouts-trinity"].seeds()[0].replace(b"reward)", b"rewar\xff)"),
    ),
    "a Parquet name that is not UTF-8": (
        "rollouts-trl",
        lambda: TARGETS["rollouts-trl"].seeds()[0].replace(b"right", b"righ\xff"),
    ),
}
_NO_NUMBERS = b"cnumpy.core.numeric\n_frombuffer\n(C\0cnumpy\ndtype\n(Vi8\ntR(I9999999999\nI0\ntVC\ntR."
READ = {
    "a bucket past 2**62": ("ingest", lambda: upload({"metrics": [Metric("histogram", "h", {}, 1, {0: 2**62})] * 5})),
    "parents in a circle": ("ingest", lambda: upload({"phases": phases((1, 2), (2, 1), (3, 3), (1, 1), (1, 3))})),
    "a long chain of parents": ("ingest", lambda: upload({"phases": phases(*((n + 1, n) for n in range(1500)))})),
    "open parents in a circle": (
        "ingest",
        lambda: upload({"heartbeat": Heartbeat(time_ns=at(3), open_phases=phases((1, 2), (2, 1)))}),
    ),
    "a pattern that backtracks": ("selector", lambda: b'step_scalar{key=~"(.*)*x"}'),
    "billions of empty rows": ("pickle", lambda: _NO_NUMBERS),
    "the same bytes many times": ("pickle", lambda: pickle.dumps([bytes(1 << 20)] * 100_000)),
    "a long device name": ("npu-smi", lambda: files.npu_tables(None)[1].replace(b"0 1 ", b"0 %s " % (b"1" * 600))),
}


@pytest.mark.parametrize("case", REFUSED)
def test_is_refused(case, tmp_path):
    name, make = REFUSED[case]
    if name == "ingest":
        assert TARGETS[name].read(make(), tmp_path) is False
    else:
        with pytest.raises(BadInput):
            TARGETS[name].read(make(), tmp_path)


@pytest.mark.parametrize("case", READ)
def test_is_read(case, tmp_path):
    name, make = READ[case]
    assert TARGETS[name].read(make(), tmp_path) is not False


def test_a_view_that_never_ends_is_not_followed(tmp_path):
    with closing(sqlite3.connect(database(tmp_path / "w.sqlite", TABLES))) as connection:
        connection.executescript("""
            DROP TABLE StringIds;
            CREATE VIEW StringIds AS WITH t(id, value) AS (SELECT 9, '' UNION ALL SELECT 9, '' FROM t) SELECT * FROM t;
        """)
    assert [file.status for file in check_profiles(tmp_path).files] == ["ok"]


def test_a_batch_that_trips_the_store_is_refused_and_the_run_goes_on(home, monkeypatch):
    monitor = Monitor(Home(home), Settings())
    monkeypatch.setattr(MetricWriter, "add", lambda *_: 1 / 0)
    with pytest.raises(BadInput, match="can't be stored"):
        monitor.ingest(upload({"metrics": [Metric("gauge", "g", {}, 1)]}))
    assert monitor.ingest(upload({})).stored == 1
    monitor.close()
