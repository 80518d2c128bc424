"""A result as it leaves this machine, in a report or for a run: with no more of the local paths than it needs."""

import os
import re
import shlex
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rlmonitor.profiles.results import Experts, Memory, Result, Skipped, Timeline
from rlmonitor.schema.errors import TooLarge
from rlmonitor.schema.limits import MIB
from rlmonitor.schema.wording import encodable

ATTACHMENT_BYTES = 32 * MIB
KEPT_FOLDERS = 2

_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib/python[\d.]+)/")
_HOME = re.compile(r".*?/(?:home|users)/[^/]+/|/root/", re.IGNORECASE)


class Profile(msgspec.Struct):
    name: str  # of the file or folder that was read
    result: Timeline | Memory | Experts


def shareable(result: Result, path: Path) -> Profile:
    assert isinstance(result, Timeline | Memory | Experts)
    root = Path(os.path.abspath(path))  # noqa: PTH100 - as in discovery
    skipped = [Skipped(file.path, _without_folder(file.reason, root.parent)) for file in result.skipped]
    shared = replace(result, skipped=skipped)
    if isinstance(shared, Memory):
        shared.devices = [
            replace(device, stacks=[list(map(short_frame, stack)) for stack in device.stacks])
            for device in shared.devices
        ]
    return Profile(encodable(root.name) or "/", shared)


def short_frame(frame: str) -> str:
    """A library's file from its package on, and any other with its nearest folders, but never a home's name."""
    if installed := _INSTALLED.match(frame):
        return frame[installed.end() :]
    if not frame.startswith("/"):
        return frame
    home = _HOME.match(frame)
    return "/".join(frame[home.end() if home else 1 :].split("/")[-KEPT_FOLDERS - 1 :])


def attachment(profile: Profile) -> msgspec.Raw:
    encoded = msgspec.json.encode(profile)
    if len(encoded) > ATTACHMENT_BYTES:
        raise TooLarge(
            f"the result was not attached: it is {len(encoded) / MIB:.1f} MiB, and the limit is "
            f"{ATTACHMENT_BYTES / MIB:g} MiB. Narrow it with --step, --role or --rank, or write it with -o NAME.html"
        )
    return msgspec.Raw(encoded)


def _without_folder(reason: str, folder: Path) -> str:
    """An exporter's command names its files in full, and quoted for a shell."""
    if folder == folder.parent:
        return reason
    plain = encodable(f"{folder}/")
    for form in plain, shlex.quote(f" {plain}")[2:-1]:
        reason = reason.replace(form, "")
    return reason
