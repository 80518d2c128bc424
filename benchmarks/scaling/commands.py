"""Every command, as a whole process. Sizes in the names are the usual ones."""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from typer.main import get_command

from benchmarks.costs import Cost, measure
from benchmarks.scaling import files
from benchmarks.scaling.runs import LARGE, LONG
from benchmarks.scaling.site import SCRATCH, Entry, Site, cpu_seconds, peak_megabytes, resolved
from rlmonitor.cli.main import build_app
from rlmonitor.settings.address import read_server_record
from tests.stack.stand_ins import configure, web_server
from tests.support.receiver import Receiver


def offered() -> Iterator[str]:
    for name, each in get_command(build_app()).commands.items():
        yield from [f"{name} {inner}" for inner in getattr(each, "commands", ())] or [name]


def alone(site: Site, *words, home: Path | None = None) -> Cost:
    """With a `home` of its own, it knows nothing of the site's server or its settings."""
    server = site.server
    settings = {"RLMONITOR_HOME": str(home)} if home else server.environment | server.job_environment
    line = [sys.executable, "-m", "rlmonitor", *(str(resolved(word, site)) for word in words)]
    return measure(line, site.scratch / "output", os.environ | settings)


def run(site: Site, *words) -> Cost:
    return site.with_server(partial(alone, site, *[resolved(word, site) for word in words]))


def command(covers: str, variant: str, *words) -> Entry:
    return Entry(covers, variant, lambda site: run(site, *covers.split(), *words))


def file(make, name=None):
    return lambda site: site.made(name or make.__name__, make)


def _sync(site: Site) -> Cost:
    return run(site, "sync", shutil.copytree(file(files.spool)(site), site.scratch / "spools"))


def _remove(site: Site) -> Cost:
    _sync(site)
    return run(site, "rm", SCRATCH)


def _up_and_down(site: Site) -> tuple[Cost, Cost]:
    site.server.stop()
    up = alone(site, "up", "--detach", *site.server.flags)
    try:
        pid = read_server_record(site.server.home).pid
        up = Cost(up.seconds, up.cpu_seconds + cpu_seconds(pid), peak_megabytes(pid))
    finally:
        down = alone(site, "down")
    site.restart()
    return up, down


def _notify(site: Site) -> Cost:
    with Receiver() as receiver:
        hooks = [f"http://{receiver.address}/{number}" for number in range(2 * site.scale)]
        configure(site.scratch, notify={"webhooks": hooks})
        return alone(site, "notify", "test", home=site.scratch)


def _with_archives(site: Site, *words) -> Cost:
    folder = file(files.archives)(site)
    with web_server({f"/{path.name}": path.read_bytes() for path in folder.iterdir()}) as mirror:
        configure(site.scratch, stack=files.archive_settings(folder, mirror.url))
        return alone(site, *words, home=site.scratch)


_LOG, _ROLLOUTS, _BATCH = file(files.log), file(files.rollouts, "rollouts.jsonl"), file(files.batch, "batch.jsonl")
_OF_LOG, _OF_BATCH = "2,000 steps of 80 keys", "256 rollouts of 1,000 tokens"
_OF_TRACES, _OF_ARCHIVES = "8 traces of 4 MB", "3 stand-ins of 10 MB"
TRACES = file(files.traces)

ENTRIES = [
    Entry("up", "until it answers", lambda site: _up_and_down(site)[0], target_ms=2000),
    Entry("down", "", lambda site: _up_and_down(site)[1]),
    command("status", ""),
    command("doctor", ""),
    command("runs", ""),
    Entry("rm", "10,000 steps of 150 keys", _remove),
    command("export", "CSV", LARGE),
    command("export", "JSON Lines", LARGE, "--format", "jsonl"),
    command("export", "HTML", LARGE, "--format", "html"),
    command("export", "HTML with the long group", LONG, "--steps", "1"),
    command("export", "the rollouts", LARGE, "--rollouts"),
    Entry("sync", "10,000 steps of 150 keys", _sync),
    command("check", _OF_LOG, _LOG),
    command("check", "with a report", _LOG, "-o", "report.html"),
    command("import", _OF_LOG, _LOG, "--run", SCRATCH),
    command("import", "5,000 rollouts", _ROLLOUTS, "--run", SCRATCH),
    command("silence", "", LARGE, "stall"),
    Entry("notify test", "2 webhooks", _notify),
    command("pipeline trace", _OF_BATCH, _BATCH),
    command("pipeline profile", _OF_BATCH, _BATCH),
    command("profile timeline", _OF_TRACES, TRACES),
    command("profile memory", "10,000 blocks", file(files.memory_trace)),
    command("profile experts", "8 ranks of 48 layers", file(files.expert_dumps)),
    command("profile check", _OF_TRACES, TRACES),
    Entry("bundle", f"{_OF_ARCHIVES}, no wheels", lambda site: _with_archives(site, "bundle", "bundle", "--no-wheels")),
    Entry(
        "install", f"from {_OF_ARCHIVES}", lambda site: _with_archives(site, "install", "--from", file(files.archives))
    ),
]
