"""Asks a running program how it is."""

import base64
import http.client
from contextlib import closing, suppress
from urllib.parse import urlsplit

from rlmonitor.settings.address import ServerRecord
from rlmonitor.settings.home import Home
from rlmonitor.stack import credentials
from rlmonitor.stack.programs import GRAFANA, PROGRAMS, Program


def fetch(home: Home, program: Program, url: str, path: str) -> bytes | None:
    """None unless the answer is 200. A server that asks for no password is not ours, and is not given one."""
    if _get(url, path, {})[0] != 401:
        return None
    login = base64.b64encode(f"{credentials.USER}:{credentials.password(home, program)}".encode()).decode()
    status, body = _get(url, path, {"Authorization": f"Basic {login}"})
    return body if status == 200 else None


def is_ready(home: Home, program: Program, url: str) -> bool:
    if program is GRAFANA:  # its health needs no password
        return _get(url, program.ready_path, {})[0] == 200
    return fetch(home, program, url, program.ready_path) is not None


def running_programs(record: ServerRecord) -> dict[Program, str]:
    return {program: record.programs[program.title] for program in PROGRAMS if program.title in record.programs}


def unready_programs(home: Home, record: ServerRecord) -> list[Program]:
    return [program for program, url in running_programs(record).items() if not is_ready(home, program, url)]


def _get(url: str, path: str, headers: dict[str, str]) -> tuple[int | None, bytes]:
    """http.client ignores proxy variables, which would send the password elsewhere."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=5)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    return None, b""
