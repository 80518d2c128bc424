"""Checks of the server and the three programs, running or not."""

from collections.abc import Iterator

import msgspec
import psutil

from rlmonitor.collector import processes
from rlmonitor.collector.connection import ServerConnection
from rlmonitor.collector.spool import find_spools
from rlmonitor.schema.errors import ServerUnavailable, WrongToken
from rlmonitor.schema.redaction import redact_text
from rlmonitor.settings.address import ServerRecord, read_server_record, server_url
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.stack import health, logs
from rlmonitor.stack.doctor.finding import Finding
from rlmonitor.stack.plan import listening_host
from rlmonitor.stack.ports import reserve_port, try_port
from rlmonitor.stack.programs import GRAFANA, PROMETHEUS, Program, find_binary, grafana_homepath, version_of

_LOOPBACK = ("http://127.", "http://localhost:", "http://[::1]:")
_SHOWN_TARGETS = 10


class _Target(msgspec.Struct, rename="camel"):
    scrape_url: str
    health: str
    last_error: str


class _Targets(msgspec.Struct, rename="camel"):
    active_targets: list[_Target]


class _TargetsReply(msgspec.Struct):
    data: _Targets


def check_server(home: Home, settings: Settings) -> Iterator[Finding]:
    server = ServerConnection(server_url(home, settings), home.token(), timeout=10)
    try:
        server.get_json("/api/v1/runs")
    except ServerUnavailable as error:
        if isinstance(error, WrongToken) or settings.url or _running_here(home):
            yield Finding("PROBLEM", str(error))
        else:
            yield _before_starting(settings)
        if waiting := sum(bool(spool) for spool in find_spools(home.spools)):
            yield Finding("warning", f"data waits for it in {waiting} of the spools in {home.spools}")
        return
    yield Finding("ok", f"{server.url} answers, and takes the token")
    if not settings.url and server.url.startswith(_LOOPBACK) and (record := _running_here(home)):
        yield _reach(record)


def check_program(program: Program, home: Home, settings: Settings) -> Iterator[Finding]:
    stack, record = settings.stack, _running_here(home)
    url = health.running_programs(record).get(program) if record else None
    if not program.settings(stack).enabled:
        yield Finding("ok", "turned off in the settings")
    elif binary := find_binary(program, home, stack):
        if program is GRAFANA:
            grafana_homepath(binary, home, stack)
        yield Finding("ok", f"{binary}: {version_of(binary)}")
        if url is None:
            with reserve_port(program, listening_host(program, settings), program.settings(stack).port) as claim:
                yield Finding("ok", f"not running; it would listen on port {claim.getsockname()[1]}")
    else:
        yield Finding("warning", "not installed: run `rlmonitor install`, on the server's machine")
    if url and health.is_ready(home, program, url):
        yield Finding("ok", f"ready at {url}")
        if program is PROMETHEUS:
            yield from _scrapes(home, url)
    elif url:
        yield Finding("PROBLEM", f"not ready at {url}: {logs.where_to_look(home, program)}")


def _running_here(home: Home) -> ServerRecord | None:
    record = read_server_record(home)
    return record if record and processes.runs_here(record) else None


def _before_starting(settings: Settings) -> Finding:
    try:
        try_port(settings.host, settings.port)
    except OSError as error:
        cause = f"can't listen on port {settings.port} of {settings.host} ({error.strerror})"
        return Finding("PROBLEM", f"not running, and {cause}: change `port` or `host`")
    return Finding("warning", f"not running; port {settings.port} is free for `rlmonitor up`")


def _reach(record: ServerRecord) -> Finding:
    port = int(record.url.rpartition(":")[2])
    listening = [
        each.laddr.ip
        for each in psutil.Process(record.pid).net_connections("tcp")
        if each.laddr and each.laddr.port == port
    ]
    if {"0.0.0.0", "::"}.isdisjoint(listening):
        return Finding("ok", "only this machine can reach it; for jobs on others, start it with `--host 0.0.0.0`")
    return Finding("ok", f"jobs on other machines need RLMONITOR_URL=http://{record.host}:{port} and the token")


def _scrapes(home: Home, url: str) -> Iterator[Finding]:
    if reply := health.fetch(home, PROMETHEUS, url, "/api/v1/targets?state=active"):
        targets = msgspec.json.decode(reply, type=_TargetsReply).data.active_targets
        failing = [target for target in targets if target.health == "down"]
        yield Finding("ok", f"{sum(target.health == 'up' for target in targets)} of {len(targets)} targets answer")
        for target in failing[:_SHOWN_TARGETS]:
            yield Finding("warning", redact_text(f"can't scrape {target.scrape_url}: {target.last_error}"))
