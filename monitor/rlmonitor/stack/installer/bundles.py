"""A bundle: a folder of archives, with a list of their sums, for a machine that has no network."""

from pathlib import Path

import msgspec

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.installer.download import download
from rlmonitor.stack.installer.releases import Release, choose_release
from rlmonitor.stack.programs import Program, this_platform


def add_to_bundle(program: Program, folder: Path, platform: str, stack: StackSettings) -> str:
    """Returns a line for the user. A right archive that is already there is kept."""
    release = choose_release(program, platform, stack)
    try:
        release.verify(folder / release.file_name)
    except (FileNotFoundError, BadInput):
        download(release, folder)
    path = _list_path(folder, platform)
    listed = {**_read_list(path), program.name: Release(release.shown_url, release.sha256)}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(listed)) + b"\n")
    return f"{program.title} is in {folder / release.file_name}."


def bundled_release(program: Program, folder: Path, stack: StackSettings) -> Release | None:
    """What `bundle` chose, unless this machine's settings choose for themselves."""
    own = program.settings(stack)
    if own.version or own.url or own.sha256:
        return None
    return _read_list(_list_path(folder, this_platform())).get(program.name)


def check_bundle(folder: Path) -> None:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder: `--from` takes the folder that holds the archives")
    platforms = sorted(path.stem.removeprefix("bundle-") for path in folder.glob("bundle-*.json"))
    if platforms and this_platform() not in platforms:
        raise BadInput(
            f"{folder} is a bundle for {', '.join(platforms)}: "
            f"make one for this machine with `rlmonitor bundle DIR --platform {this_platform()}`"
        )


def _list_path(folder: Path, platform: str) -> Path:
    return folder / f"bundle-{platform}.json"


def _read_list(path: Path) -> dict[str, Release]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Release])
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise BadInput(f"{path} is damaged ({error}): copy it again, or delete it to use the pinned sums") from error
