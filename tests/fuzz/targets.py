"""Every target, by name."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rlmonitor.schema.errors import BadInput
from tests.fuzz import files, served
from tests.fuzz.mutations import mutate_bytes, mutate_msgpack, mutate_text
from tests.importers.logs.writers import learning
from tests.profiles.test_damage import WRITERS


class Target(NamedTuple):
    read: Callable  # takes the input and an empty folder
    write_seeds: Callable  # takes an empty folder
    mutate: Callable = mutate_text
    quick_runs: int = 12

    def run(self, data):
        with TemporaryDirectory() as folder, suppress(BadInput):
            self.read(data, Path(folder))

    def seeds(self):
        with TemporaryDirectory() as folder:
            return self.write_seeds(Path(folder))


TARGETS = {
    "ingest": Target(served.ingest, lambda _: served.uploads(), mutate_msgpack),
    "otlp-json": Target(served.otlp_json, lambda _: [served.spans()], quick_runs=5),
    "otlp-protobuf": Target(served.otlp_protobuf, lambda _: served.packed_spans(), mutate_bytes, quick_runs=5),
    "webhook": Target(served.webhook, lambda _: served.webhooks(), quick_runs=5),
    "attached-profile": Target(served.profile, served.profiles, quick_runs=5),
    "lab": Target(served.lab, lambda _: served.tables(), quick_runs=5),
    "selector": Target(files.selector, lambda _: served.selectors()),
    "spool-segment": Target(files.segment, files.segments),
    "spool-label": Target(files.label, files.labels),
    "settings": Target(files.settings, files.settings_files),
    "algorithm": Target(files.algorithm, files.algorithms),
    "npu-smi": Target(files.npu_smi, files.npu_tables),
    "pickle": Target(files.pickled, files.pickles, mutate_bytes, quick_runs=100),
    "rollouts-flat": Target(files.rollouts, files.flat_rollouts),
    "rollouts-unipo": Target(files.rollouts, files.unipo_rollouts),
    "rollouts-trl": Target(files.rollouts, files.trl_rollouts, mutate_bytes),
    "rollouts-trinity": Target(files.rollouts, files.trinity_rollouts, mutate_bytes),
    **{
        f"log-{name.replace('_', '-')}": Target(files.log, lambda _, write=write: [write(learning(1, 4))])
        for name, write in files.LOG_WRITERS.items()
    },
    **{
        f"profile-{kind.replace(' ', '-').replace('_', '-')}": Target(
            partial(files.profile, kind), lambda folder, write=write: [write(folder).read_bytes()], quick_runs=5
        )
        for kind, write in WRITERS.items()
    },
}
