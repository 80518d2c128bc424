"""Small profiler files, written as the profilers write them. Times are microseconds unless a name says otherwise."""

import gzip
import json
import sqlite3
import struct
import zipfile
from contextlib import closing

BASE_NS = 1_780_000_000_000_000_000
BASE_US = BASE_NS // 1000


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def span(cat, name, ts, dur, pid=0, tid=7, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}


def stage(name, ts, dur):
    return span("user_annotation", name, ts, dur, pid=99)


# compute 150; exposed communication 50, of which a copy is 20; 30 more is hidden; idle 100
WORK = [
    span("kernel", "gemm", 0, 100),
    span("kernel", "ncclDevKernel_AllReduce", 70, 60),
    span("gpu_memcpy", "Memcpy HtoD", 150, 20),
    span("kernel", "gemm", 250, 50),
    span("gpu_user_annotation", "update", 0, 300),
    span("cpu_op", "aten::mm", 0, 400, pid=99),
]


def torch_trace(path, events=WORK, rank=None, base=BASE_NS):
    info = {} if rank is None else {"distributedInfo": {"rank": rank}}
    return write(path, json.dumps({**info, "traceEvents": events, "baseTimeNanoseconds": base}, indent=1))


def memory_event(ts, address, change, allocated, device=0):
    args = {"Addr": address, "Bytes": change, "Total Allocated": allocated, "Total Reserved": 8192}
    return {"ph": "i", "name": "[memory]", "tid": 7, "ts": ts, "args": {**args, "Device Type": 1, "Device Id": device}}


def ascend_folder(root, role="actor_update", rank=0):
    capture = root / role / f"host_{rank}_ascend_pt"
    write(capture / f"profiler_info_{rank}.json", json.dumps({"rank_id": str(rank)}))
    return capture / "ASCEND_PROFILER_OUTPUT"


def ascend_span(pid, name, ts, dur, **fields):
    return {"name": name, "pid": pid, "tid": 0, "ts": f"{BASE_US + ts}.001", "dur": dur, "ph": "X", **fields}


def trace_view(folder, events):
    processes = {1: "Python", 2: "Ascend Hardware", 3: "HCCL", 4: "Overlap Analysis"}
    names = [{"name": "process_name", "pid": p, "tid": 0, "ph": "M", "args": {"name": n}} for p, n in processes.items()]
    return write(folder / "trace_view.json", json.dumps(events + names))


def database(path, tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, rows in tables.items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            values = [[row.get(column) for column in columns] for row in rows]
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", values)
    return path


def group_list(root, values, call=0, step=1, role="actor_update", rank=0, shape=None, pickled=None):
    def numbers(some):
        return b"(" + b"".join(b"J" + struct.pack("<i", number) for number in some) + b"t"

    shape, strides = (shape, [2, 1]) if shape else ([len(values)], [1])
    storage = b"(X\x07\0\0\0storagectorch\nLongStorage\nX\x01\0\0\x000X\x03\0\0\0cpuK\x03tQ"
    tensor = b"K\x00" + numbers(shape) + numbers(strides) + b"\x89ccollections\nOrderedDict\n)RtR."
    folder = root / f"step_{step}" / role / f"rank{rank}" / "dump_tensor_data"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"NPU.npu_grouped_matmul.{call}.forward.kwargs.group_list.pt"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t/data.pkl", pickled or b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(" + storage + tensor)
        archive.writestr("t/data/0", struct.pack(f"<{len(values)}q", *values))
    return path


def parts(capture):
    return capture.compute_us, capture.communication_us, capture.idle_us
