"""Nsight's tables as activities. Of the job's environment, only RANK is ever selected."""

import re
from dataclasses import dataclass

from rlmonitor.profiles.database import Database
from rlmonitor.profiles.recordings import Activity, GpuWork
from rlmonitor.profiles.results import Clock
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.spans import NO_SPANS, Spans
from rlmonitor.schema.errors import BadInput

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
COPIES = ("CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET")
RANK_ROW = "PROCESS_0:ENVIRONMENT_VARIABLE"
RANK = re.compile(r'RANK="?(\d{1,9})"?')
PUSH_POP, START_END = 59, 60

_OPERATOR_IDS = re.compile(r", (op_id|seq|sizes) = .*", re.DOTALL)  # added by torch's emit_nvtx


@dataclass(frozen=True)
class Device:
    pid: int | None
    index: int | None


def read_tables(source: Source, database: Database) -> list[Activity]:
    if not database.has("NVTX_EVENTS") and not database.has(KERNELS):
        raise BadInput("not an Nsight export, or one with neither NVTX ranges nor kernels")
    origin, clock = _origin(database)
    devices = _devices(database)
    # The environment is the launched process's, so its RANK says nothing of the workers that a launcher started.
    rank = _rank(database) if len({device.pid for device in devices}) == 1 else None
    activities = []
    for device in devices:
        pid = device.pid if len(devices) > 1 else None
        stages = _ranges(database, START_END, pid)
        label = f"GPU {device.index}" if len(devices) > 1 else None
        if rank is None and device.pid is not None:
            label = f"pid {device.pid}" + (f" {label}" if label else "")
        work = GpuWork(copies=[_on_device(database, table, "''", device) for table in COPIES if database.has(table)])
        work.add_kernels(_kernels(database, device))
        worker = source.worker(role=_only_stage(stages), rank=rank, device=label)
        ranges = Spans.join([stages, _ranges(database, PUSH_POP, pid)])
        activities.append(work.activity(worker, ranges, origin, clock=clock))
    return activities


def _only_stage(stages: Spans) -> str | None:
    """In verl's discrete mode a report holds one stage, whose name is the role."""
    stages = stages.in_order()
    names = {stages.names[name_id] for name_id in set(stages.name_ids[stages.outermost()].tolist())}
    return names.pop() if len(names) == 1 else None


def _pid(column: str) -> str:
    return f"({column} >> 24 & 16777215)"


def _devices(database: Database) -> list[Device]:
    query = f"SELECT DISTINCT {_pid('globalPid')}, deviceId FROM {KERNELS} ORDER BY 1, 2"
    if database.has(KERNELS) and (rows := database.execute(query).fetchall()):
        return [Device(pid, index) for pid, index in rows]
    query = f"SELECT {_pid('globalTid')} FROM NVTX_EVENTS LIMIT 1"
    return [Device(database.execute(f"SELECT ({query})").fetchone()[0] if database.has("NVTX_EVENTS") else None, None)]


def _origin(database: Database) -> tuple[int, Clock]:
    for table, column in ("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"), ("ANALYSIS_DETAILS", "startTime"):
        if database.has(table) and (start := database.execute(f"SELECT min({column}) FROM {table}").fetchone()[0]):
            return int(start), "epoch" if column == "utcEpochNs" else "host"
    return 0, "host"


def _rank(database: Database) -> int | None:
    if not database.has("META_DATA_CAPTURE"):
        return None
    rows = database.execute("SELECT value FROM META_DATA_CAPTURE WHERE name = ? AND value GLOB 'RANK=*'", [RANK_ROW])
    return next((int(match[1]) for (value,) in rows if (match := RANK.fullmatch(value))), None)


def _string(database: Database, column: str) -> str:
    return f"(SELECT value FROM StringIds WHERE id = {column})" if database.has("StringIds") else "NULL"


def _ranges(database: Database, event_type: int, pid: int | None) -> Spans:
    if not database.has("NVTX_EVENTS"):
        return NO_SPANS
    query = (
        f"SELECT coalesce(text, {_string(database, 'textId')}), start, end FROM NVTX_EVENTS "
        f"WHERE eventType = ?1 AND (?2 IS NULL OR {_pid('globalTid')} = ?2) AND coalesce(text, '') NOT GLOB 'aten::*'"
    )
    return database.spans(query, event_type, pid).renamed(lambda name: _OPERATOR_IDS.sub("", name))


def _kernels(database: Database, device: Device) -> Spans:
    if not database.has(KERNELS):
        return NO_SPANS
    name = "coalesce(demangledName, shortName)" if "demangledName" in database.columns(KERNELS) else "shortName"
    return _on_device(database, KERNELS, _string(database, name), device)


def _on_device(database: Database, table: str, name: str, device: Device) -> Spans:
    condition = f"(?1 IS NULL OR {_pid('globalPid')} = ?1) AND (?2 IS NULL OR deviceId = ?2)"
    return database.spans(f"SELECT {name}, start, end FROM {table} WHERE {condition}", device.pid, device.index)
