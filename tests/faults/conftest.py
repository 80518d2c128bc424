import os
import subprocess

import pytest

from tests.support.server import Server


@pytest.fixture
def isolated():
    """For tests that mount disks and make networks."""
    if not os.environ.get("RL_ISOLATED"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("run this under scripts/loopback-only")


@pytest.fixture
def small_disk(isolated, tmp_path):
    """A real file system of 8 MiB. `fill` leaves no space on it, and `free` gives that back."""
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder], check=True)

    class Disk:
        path = folder

        def fill(self):
            subprocess.run(["dd", "if=/dev/zero", f"of={folder}/ballast", "bs=4096"], capture_output=True)

        def free(self):
            (folder / "ballast").unlink()

    yield Disk()
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def remote(tmp_path):
    """A server on another home, which can't take in the job's spool by itself. It is not started."""
    server = Server(tmp_path / "server")
    yield server
    server.stop()
