"""Whatever happens to a file's bytes, it is read or it is named, and the others are still shown."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.profiles.check import check_profiles
from tests.profiles import test_ascend, test_memory, test_nsight
from tests.profiles.files import WORK, database, group_list, memory_event, torch_trace, trace_view, write

WRITERS = {
    "torch": lambda root: torch_trace(root / "t.json", [*WORK, memory_event(1, 1, 8, 8)]),
    "gzipped": lambda root: torch_trace(root / "t.json.gz"),
    "ascend text": lambda root: trace_view(root, test_ascend.TASKS + test_ascend.OVERLAP),
    "ascend database": lambda root: database(root / "ascend_pytorch_profiler_0.db", test_ascend.TABLES),
    "ascend memory": lambda root: write(root / "operator_memory.csv", test_memory.BLOCKS),
    "nsight database": lambda root: database(root / "w.sqlite", test_nsight.TABLES),
    "nsight lines": lambda root: test_nsight.lines(root / "w.jsonl", test_nsight.TABLES),
    "group_list": lambda root: group_list(root, [3, 1, 2]),
}


@pytest.mark.parametrize("kind", WRITERS)
@given(random=st.randoms(use_true_random=True))
def test_changed_bytes_never_crash_a_reader(tmp_path_factory, kind, random):
    root = tmp_path_factory.getbasetemp() / "changed"
    shutil.rmtree(root, ignore_errors=True)
    torch_trace(root / "good" / "whole.json")
    path = WRITERS[kind](root)
    content = bytearray(path.read_bytes())
    for place in random.sample([place for place, byte in enumerate(content) if byte], random.randint(1, 3)):
        content[place] = random.choice([random.randrange(256), *b"09-e"])
    path.write_bytes(content)
    statuses = {file.path: file.status for file in check_profiles(root).files}
    assert statuses["good/whole.json"] == "ok"
    assert statuses[str(path.relative_to(root))] in ("ok", "unusable")
