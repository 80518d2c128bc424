"""Unpacks an archive so that nothing lands, or points, outside its folder.

tarfile's own `data` filter is missing from the Python of Debian 12 and of other systems that we support.
"""

import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from rlmonitor.schema.errors import BadInput


def unpack(archive: Path, folder: Path) -> None:
    folder = folder.resolve()
    try:
        with tarfile.open(archive) as tar:
            links = {}
            for member in tar:
                path = _place(folder, member.name)
                if member.issym():
                    links[member.name] = member.linkname
                elif member.isdir():
                    path.mkdir(parents=True, exist_ok=True)
                elif member.isfile() or member.islnk():
                    _write(tar, member, path)
                else:
                    raise BadInput(f"{member.name!r} is a device or a pipe")
        _link(folder, links)
    except (BadInput, tarfile.TarError, EOFError, KeyError, zlib.error) as error:
        cause = error if isinstance(error, BadInput) else "it is not a whole tar archive"
        raise BadInput(f"{archive.name} can't be unpacked: {cause}") from error


def _place(folder: Path, name: str) -> Path:
    if name.startswith("/") or ".." in PurePosixPath(name).parts:
        raise BadInput(f"{name!r} would land outside its folder")
    return folder / name


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    """A hard link becomes a copy of the member that it names."""
    content = tar.extractfile(member)
    if content is None:
        raise BadInput(f"{member.name!r} is a link to no file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as output:
        shutil.copyfileobj(content, output)
    path.chmod(0o755 if member.mode & 0o100 else 0o644)


def _link(folder: Path, links: dict[str, str]) -> None:
    """After the files, so that none is written through a link."""

    def check(name: str, path: Path) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            raise BadInput(f"the link {name!r} leads outside its folder")

    for name, target in links.items():
        path = folder / name
        check(name, path.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
    for name in links:  # only now, because a later link can change where an earlier one leads
        check(name, folder / name)
