"""Which archive to install: the pinned one, unless the settings name another."""

import hashlib
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from msgspec import Struct

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.programs import ALERTMANAGER, GRAFANA, PROMETHEUS, Program

PLATFORMS = ("linux-amd64", "linux-arm64", "darwin-arm64", "darwin-amd64")
# Grafana stays below 13.2, where its Prometheus datasource becomes a plugin that offline hosts can lose.
VERSIONS = {PROMETHEUS: "3.13.2", ALERTMANAGER: "0.34.0", GRAFANA: "13.1.3"}
_GRAFANA_BUILD = "31135815010"
_SUMS = {
    (PROMETHEUS, "linux-amd64"): "0e8c4d46101bd025ea8265e377d2caabc57f488fc1be1c367f37db69ea41be6f",
    (PROMETHEUS, "linux-arm64"): "7cecb17a6f41d59814e1a0581a1f81f79051ad5973d1ecf39e23a9f747d6572a",
    (PROMETHEUS, "darwin-arm64"): "f68ca4f1dbedd6366bbfdd8ac5d2c0b7ba1f273474acc8d38eb33202fbeec7a4",
    (ALERTMANAGER, "linux-amd64"): "19c75a11d8c03dc4ade7abdbddfb3a8f28c9e7b000d0849cda0cd71dffd74a03",
    (ALERTMANAGER, "linux-arm64"): "a96ef16598ddc58e84d28167b3352b30e3205698d76c56ef467e4504d7664da4",
    (ALERTMANAGER, "darwin-arm64"): "0cb31efe439c58ab77594b62a28f9de95f2d08beccf0f11eba4b822b2f549b82",
    (GRAFANA, "linux-amd64"): "e0fd22aa63901ebc961ee64195da60eef8624a831683ca10b26c7b068082e92b",
    (GRAFANA, "linux-arm64"): "83eef49ccc6529da5ef3ffd2bc76dadfa66cca9a9684278bf858346cf2271b5d",
    (GRAFANA, "darwin-arm64"): "cbd4fc856fa5817a7fbc141d1e11cb1d79ca21cea15294cd32d9c82a666d382a",
}


class Release(Struct, frozen=True):
    url: str
    sha256: str

    @property
    def file_name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name

    @property
    def shown_url(self) -> str:
        """Without a password or a signed query."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def verify(self, archive: Path) -> None:
        digest = hashlib.sha256()
        with archive.open("rb") as content:
            while piece := content.read(1 << 20):
                digest.update(piece)
        if digest.hexdigest() != self.sha256:
            raise BadInput(
                f"{self.file_name} is corrupt, or is another file: its SHA-256 is {digest.hexdigest()}, "
                f"not {self.sha256}"
            )


def choose_release(program: Program, platform: str, stack: StackSettings) -> Release:
    own, setting = program.settings(stack), f"stack.{program.name}"
    version = (own.version or VERSIONS[program]).removeprefix("v")
    url = own.url or _usual_url(program, version, platform, stack.mirror)
    sha256 = own.sha256 or (_SUMS.get((program, platform)) if version == VERSIONS[program] else None)
    if sha256 is None:
        where = "at the archive's URL plus .sha256" if program is GRAFANA else "in sha256sums.txt, beside the archive"
        raise BadInput(
            f"no sum is pinned for {version} on {platform}: set `{setting}.sha256`. Its makers give it {where}"
        )
    release = Release(url, sha256.lower())
    try:
        usable = urlsplit(url).scheme in ("http", "https") and release.file_name not in ("", "..")
    except ValueError:
        usable = False
    if not usable:
        raise BadInput(
            f"`{f'{setting}.url' if own.url else 'stack.mirror'}` must be an http or https URL of an archive"
        )
    return release


def check_platform(platform: str) -> str:
    if platform not in PLATFORMS:
        raise BadInput(f"the platform must be one of {', '.join(PLATFORMS)}, not {platform}")
    return platform


def _usual_url(program: Program, version: str, platform: str, mirror: str | None) -> str:
    if program is not GRAFANA:
        folder = f"https://github.com/prometheus/{program.name}/releases/download/v{version}"
        name = f"{program.name}-{version}.{platform}.tar.gz"
    elif version == VERSIONS[GRAFANA]:
        folder = f"https://dl.grafana.com/grafana/release/{version}"
        name = f"grafana_{version}_{_GRAFANA_BUILD}_{platform.replace('-', '_')}.tar.gz"
    else:
        raise BadInput("each release has a build number in its address: set `stack.grafana.url` with the version")
    return f"{(mirror or folder).rstrip('/')}/{name}"
