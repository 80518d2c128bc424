"""Says, file by file, what is there and what is missing or damaged. It runs no exporter and writes nothing."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlmonitor.profiles.batch import Runner
from rlmonitor.profiles.discovery import discover, name_under
from rlmonitor.profiles.exporters import not_exported
from rlmonitor.profiles.results import Check, CheckedFile, Skipped, Worker
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.timeline import LEAST_DETAIL, read_captures
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wording import encodable


class Inspected(NamedTuple):
    file: CheckedFile
    workers: list[Worker]
    unread: list[Skipped]


def check_profiles(path: Path, runner: Runner | None = None) -> Check:
    found = discover(path)
    if not found.sources:
        others = f" among its {len(found.unclaimed)} files" if found.root.is_dir() else ""
        raise BadInput(f"no profiler output in {encodable(str(found.root))}{others}")
    wanted = [source for source in found.sources if source.timeline or source.memory or source.experts]
    read, skipped = (runner or Runner()).read(found, wanted, partial(_inspect, root=found.root))
    files = {found.name(file): CheckedFile(found.name(file), "not read", None, [], []) for file in found.unclaimed}
    for source in found.sources:
        name = found.name(source.path)
        files[name] = CheckedFile(name, "not read", source.format, [], [])
    files.update((one.file.path, one.file) for _, one in read)
    skipped += [file for _, one in read for file in one.unread]
    for file in skipped:
        known = files.get(file.path)
        files[file.path] = CheckedFile(file.path, "unusable", known.format if known else None, [], [])
    notes = _absent_ranks([worker for _, one in read for worker in one.workers])
    return Check(files=[files[name] for name in sorted(files)], skipped=skipped, notes=notes)


def _inspect(source: Source, *, root: Path) -> Inspected:
    if source.export:
        raise not_exported(source)
    found, missing, workers, unread = [], list(source.missing), [], dict[Path, str]()
    for capture in read_captures(source, root=root, detail=LEAST_DETAIL) if source.timeline else []:
        contents = {"device activity": capture.device_us, "named stages": capture.stage_totals}
        seconds = f"{(capture.end_ns - capture.start_ns) / 1e9:.3g} s"
        found.append(f"{capture.title()}: " + ", ".join([seconds, *(name for name in contents if contents[name])]))
        missing += [name for name in contents if not contents[name]] + ["wall time"] * (capture.clock != "epoch")
        workers.append(Worker(role=capture.role, rank=capture.rank, step=capture.step))
    for device in source.memory(source) if source.memory else []:
        found.append(f"{device.worker.title()}: {len(device.sizes):,} memory blocks")
        workers.append(device.worker)
        unread.update(device.unread)
    if source.experts:
        found.append(f"{source.worker().title()}: {len(source.experts(source))} experts")
        workers.append(source.worker())
    missing += ["rank"] * any(worker.rank is None for worker in workers) + ["rows"] * (not found)
    file = CheckedFile(name_under(root, source.path), "ok", source.format, found, [*dict.fromkeys(missing)])
    return Inspected(file, workers, [Skipped(name_under(root, path), reason) for path, reason in unread.items()])


def _absent_ranks(workers: list[Worker]) -> list[str]:
    """People often profile only some ranks, so a rank counts as absent only where the role has it in another step."""
    ranks: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for worker in workers:
        if worker.rank is not None and worker.step is not None:
            ranks[worker.role][worker.step].add(worker.rank)
    return [
        f"{role} has no rank {', '.join(map(str, sorted(absent)))} in step {step}, though it has in other steps."
        for role, steps in ranks.items()
        for step, present in steps.items()
        if (absent := set[int]().union(*steps.values()) - present)
    ]
