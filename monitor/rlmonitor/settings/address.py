"""Where the server is."""

import socket
from contextlib import suppress

import msgspec

from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings


class ServerRecord(msgspec.Struct, kw_only=True):
    """What a running `rlmonitor up` leaves in its home, for jobs and commands to find it by."""

    url: str
    pid: int
    pid_space: str
    born: float
    host: str
    ready: bool = False
    programs: dict[str, str] = {}  # the address of each outside program that it runs
    notes: list[str] = []  # what is missing, and how to get it


def read_server_record(home: Home) -> ServerRecord | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(home.server_record.read_bytes(), type=ServerRecord)
    return None


def server_url(home: Home, settings: Settings) -> str:
    if settings.url:
        return settings.url
    record = read_server_record(home)
    return record.url if record else local_url(settings.host, settings.port)


def public_url(settings: Settings) -> str:
    """Where links for people point."""
    host = socket.gethostname() if settings.host in ("0.0.0.0", "::") else settings.host
    return (settings.public_url or f"http://{join_address(host, settings.port)}").rstrip("/")


def local_url(host: str, port: int) -> str:
    """The URL by which this machine reaches a server that listens on `host`."""
    return f"http://{join_address({'0.0.0.0': '127.0.0.1', '::': '::1'}.get(host, host), port)}"


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
