"""The one place that talks HTTP to the server, and turns its failures into our errors.

It uses `http.client` because it runs inside trainers: it loads quickly, logs nothing, and ignores the proxy
variables that would otherwise send the token elsewhere.
"""

import http.client
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from rlmonitor.schema import errors, wire
from rlmonitor.schema.records import Job

_REFUSALS: dict[int, type[errors.MonitorError]] = {
    400: errors.BadInput,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    422: errors.BadInput,
}


class ServerConnection:
    def __init__(self, url: str, token: str, timeout: float = 30) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
                raise ValueError("it takes only a scheme, a host, a port and a path")
            self._address = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError as error:
            raise errors.BadInput(f"the server's URL must look like http://host:8642: {error}") from error
        self._kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._prefix = parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self.token = token
        self.timeout = timeout

    def upload(self, job: Job, payloads: Sequence[bytes], *, live: bool = True, backlog: bool = False) -> wire.Stored:
        body = wire.encode_upload(job, payloads, live=live, backlog=backlog)
        with self.request("POST", wire.INGEST_PATH, body=body, content_type=wire.CONTENT_TYPE) as response:
            return msgspec.json.decode(response.read(), type=wire.Stored)

    def get_json(self, path: str, **query: object) -> Any:
        return self.send_json("GET", path, None, **query)

    def download(self, path: str, **query: object) -> Iterator[bytes]:
        with self.request("GET", path, query=query) as response:
            while piece := response.read(1 << 20):
                yield piece

    def send_json(self, method: str, path: str, content: object = None, **query: object) -> Any:
        body = None if content is None else msgspec.json.encode(content)
        with self.request(method, path, query=query, body=body) as response:
            return msgspec.json.decode(response.read())

    @contextmanager
    def request(
        self,
        method: str,
        path: str,
        *,
        query: dict[str, object] | None = None,
        body: bytes | None = None,
        content_type: str = "application/json",
    ) -> Iterator[http.client.HTTPResponse]:
        """Yields a successful response. Failures while it is read are translated too."""
        given = urlencode({name: value for name, value in (query or {}).items() if value is not None}, doseq=True)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        connection = self._kind(*self._address, timeout=self.timeout)
        try:
            connection.request(method, f"{self._prefix}{path}?{given}".removesuffix("?"), body, headers)
            response = connection.getresponse()
            if response.status >= 300:
                raise self._refusal(response)
            yield response
        except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise errors.ServerUnavailable(f"no answer from an rlmonitor server at {self.url} ({cause})") from error
        finally:
            connection.close()

    def _refusal(self, response: http.client.HTTPResponse) -> errors.MonitorError:
        if response.status in (401, 403):
            return errors.WrongToken(
                f"the server at {self.url} refused our token: set RLMONITOR_TOKEN to the content of the file "
                "`token` in the server's home"
            )
        try:
            reason = str(msgspec.json.decode(response.read(65536))["detail"])
        except (msgspec.DecodeError, KeyError, TypeError):
            reason = f"{self.url} answered {response.status} {response.reason}"
        return _REFUSALS.get(response.status, errors.ServerUnavailable)(reason)
