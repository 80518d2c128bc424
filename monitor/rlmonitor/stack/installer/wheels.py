"""Gathers wheels of rlmonitor and of all that it needs, for another machine."""

import base64
import hashlib
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

from rlmonitor.schema.errors import BadInput

_PACKAGE = Path(__file__).parents[2]
_WHEEL = b"Wheel-Version: 1.0\nGenerator: rlmonitor\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_GLIBC_MINORS = range(28, 4, -1)  # 2.28 is RHEL 8's, and pip does not infer the older tags from the newer


def gather_wheels(folder: Path, platform: str, python: str) -> str:
    """pip does the work, with the user's own index and proxy settings. Returns a line for the user."""
    if find_spec("pip") is None:
        raise BadInput(f"they are fetched with pip, which is missing: run `{sys.executable} -m ensurepip`")
    folder.mkdir(exist_ok=True)
    print("Gathering wheels with pip...", flush=True)
    command = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check", "--only-binary=:all:"]
    command += [f"--dest={folder}", f"--python-version={python}", *(f"--platform={tag}" for tag in _tags(platform))]
    if subprocess.run([*command, "--quiet", str(pack_own_wheel(folder).absolute())]).returncode:
        raise BadInput(f"pip could not get them all for Python {python} on {platform}; its message is above")
    return f"The wheels for Python {python} are in {folder}."


def pack_own_wheel(folder: Path) -> Path:
    """From the installed files, so that it is this very version, and needs neither an index nor the checkout."""
    installed = distribution("rlmonitor")
    stem = f"rlmonitor-{installed.version}"
    files = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name in ("METADATA", "entry_points.txt"):
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL
    record = f"{stem}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _tags(platform: str) -> list[str]:
    system, _, architecture = platform.partition("-")
    if system == "darwin":
        return [f"macosx_14_0_{'x86_64' if architecture == 'amd64' else 'arm64'}"]
    machine = "x86_64" if architecture == "amd64" else "aarch64"
    return [*(f"manylinux_2_{minor}_{machine}" for minor in _GLIBC_MINORS), f"manylinux2014_{machine}"]
