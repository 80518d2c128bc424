"""Installs one program: wholly, or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlmonitor.collector.presence import ProcessLock
from rlmonitor.schema.errors import BadInput, Conflict, NotFound
from rlmonitor.settings.home import Home
from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.installer.bundles import bundled_release
from rlmonitor.stack.installer.download import download
from rlmonitor.stack.installer.releases import Release, choose_release
from rlmonitor.stack.installer.unpack import unpack
from rlmonitor.stack.programs import Program, installed_folder, this_platform, version_of

_RECEIPT = ".archive-sha256"


def install(program: Program, home: Home, stack: StackSettings, source: Path | None) -> str:
    """From the folder `source`, or else from the network. Returns a line for the user."""
    bundled = source and bundled_release(program, source, stack)
    release = bundled or choose_release(program, this_platform(), stack)
    folder = installed_folder(program, home, stack)
    receipt = folder / _RECEIPT
    if (folder / program.in_archive).is_file() and receipt.is_file() and receipt.read_text() == release.sha256:
        return f"{program.title} is already installed in {folder}."
    if folder.is_relative_to(home.root):
        home.create()
    with _staging(folder) as staging:
        archive = _checked_copy(release, source) if source else download(release, staging)
        unpack(archive, staging / "new")
        top = _top_folder(program, staging / "new", archive)
        version = version_of(top / program.in_archive)
        (top / _RECEIPT).write_text(release.sha256)
        if folder.exists():
            folder.rename(staging / "old")
        top.rename(folder)
    return f"Installed {program.title} ({version}) in {folder}."


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Beside `folder`, so that a rename puts the program in place."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock, staging = ProcessLock(folder.parent / ".lock"), folder.parent / ".staging"
    if not lock.acquire():
        raise Conflict(f"another `rlmonitor install` is at work in {folder.parent}")
    try:
        shutil.rmtree(staging, ignore_errors=True)  # left by one that was killed
        staging.mkdir()
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _checked_copy(release: Release, source: Path) -> Path:
    archive, remedy = source / release.file_name, f"Get it from {release.shown_url}"
    if not archive.is_file():
        raise NotFound(f"{release.file_name} is missing from {source.absolute()}. {remedy}")
    try:
        release.verify(archive)
    except BadInput as error:
        raise BadInput(f"{error}. {remedy}") from error
    return archive


def _top_folder(program: Program, unpacked: Path, archive: Path) -> Path:
    for top in (*sorted(unpacked.glob("*")), unpacked):
        if not top.is_symlink() and (top / program.in_archive).is_file():
            return top
    raise BadInput(f"{archive.name} holds no `{program.in_archive}`")
