"""Downloads an archive. urllib follows `https_proxy`, `http_proxy`, `no_proxy` and `SSL_CERT_FILE`."""

import base64
import http.client
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rich import progress
from rich.console import Console

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.redaction import redact_text
from rlmonitor.stack.installer.releases import Release

_SILENCE_SECONDS = 30


def download(release: Release, folder: Path) -> Path:
    """The archive gets its name only once its sum is right."""
    draft = folder / f"{release.file_name}.part"
    try:
        _fetch(release, draft)
        release.verify(draft)
        return draft.replace(folder / release.file_name)
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = (
            error
            if isinstance(error, BadInput)
            else redact_text(str(error).removeprefix("<urlopen error ").rstrip(">"))
        )
        raise BadInput(f"can't download {release.shown_url}: {cause}") from error
    finally:
        draft.unlink(missing_ok=True)


def _fetch(release: Release, draft: Path) -> None:
    parts = urlsplit(release.url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl(), headers={"User-Agent": "rlmonitor"})
    if login:
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(unquote(login).encode()).decode()}")
    with (
        urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as response,
        draft.open("wb") as output,
        _bars() as bars,
    ):
        size = response.length
        task = bars.add_task(release.file_name, total=size)
        while piece := response.read(1 << 18):
            bars.advance(task, output.write(piece))
        if size is not None and output.tell() < size:
            raise BadInput(f"the connection closed after {output.tell():,} of {size:,} bytes")


def _bars() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
    )
