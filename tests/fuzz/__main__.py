"""python -m tests.fuzz TARGET [libFuzzer flags]"""

import logging
import sys
from pathlib import Path
from random import Random
from tempfile import mkdtemp

import atheris

# Later flags win.
_LIMITS = ["-max_total_time=30", "-timeout=20", "-rss_limit_mb=1500", "-max_len=65536"]

with atheris.instrument_imports(include=["rlmonitor"]):
    from tests.fuzz.targets import TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"usage: {__doc__}\ntargets: {', '.join(TARGETS)}")
target, flags = TARGETS[sys.argv[1]], sys.argv[2:]


def mutate(data, max_size, seed):
    random = Random(seed)
    return atheris.Mutate(data, max_size) if random.random() < 0.3 else target.mutate(data, random)[:max_size]


logging.getLogger("rlmonitor").addHandler(logging.NullHandler())
corpus = Path(mkdtemp(prefix=f"fuzz-{sys.argv[1]}-"))
for number, seed in enumerate(target.seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
inputs = [] if any(not flag.startswith("-") for flag in flags) else [str(corpus)]
atheris.Setup(
    [sys.argv[0], *_LIMITS, f"-artifact_prefix={corpus}/", *flags, *inputs], target.run, custom_mutator=mutate
)
atheris.Fuzz()
