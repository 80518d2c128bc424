"""Asks a running program how it is."""

import base64
import http.client
from contextlib import closing, suppress
from urllib.parse import urlsplit

from rlmonitor.settings.home import Home
from rlmonitor.stack import credentials
from rlmonitor.stack.programs import GRAFANA, Program


def fetch(home: Home, program: Program, url: str, path: str) -> bytes | None:
    """None unless the answer is 200. It ignores proxy variables, which would send the password elsewhere."""
    login = base64.b64encode(f"{credentials.USER}:{credentials.password(home, program)}".encode()).decode()
    # Grafana's password can be changed in its pages, and it locks an account that is tried with an old one.
    headers = {} if program is GRAFANA else {"Authorization": f"Basic {login}"}
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=5)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    return None


def is_ready(home: Home, program: Program, url: str) -> bool:
    return fetch(home, program, url, program.ready_path) is not None
