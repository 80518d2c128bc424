import os
import socket
from types import SimpleNamespace

import psutil
import pytest

from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.stack.doctor import host
from tests.stack.stand_ins import configure
from tests.support.stack import require
from tests.support.waiting import free_port


def test_a_new_machine_has_warnings_and_no_problem(cli, tmp_path):
    said = cli("doctor", PATH=str(tmp_path), RLMONITOR_PORT=str(free_port()))
    assert said.count("not installed: run `rlmonitor install`") == 3
    assert "is free for `rlmonitor up`" in said


def test_each_problem_is_named_with_its_remedy(cli, home):
    require("prometheus")
    Home().token()
    (home / "token").chmod(0o644)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        stack = {"prometheus": {"port": taken.getsockname()[1]}, "grafana": {"binary": "/no/grafana"}}
        configure(home, url=f"http://127.0.0.1:{free_port()}", stack=stack)
        problems = [line for line in cli("doctor", status=1).splitlines() if line.startswith("PROBLEM")]
    remedies = ["chmod 600", "no answer from an rlmonitor server", "stack.prometheus.port", "stack.grafana.binary"]
    assert all(remedy in problem for remedy, problem in zip(remedies, problems, strict=True))


@pytest.mark.parametrize(("free", "verdict"), [(50 << 30, "ok"), (1 << 30, "warning"), (1 << 20, "PROBLEM")])
def test_a_full_disk_and_a_network_disk(monkeypatch, tmp_path, free, verdict):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint=str(tmp_path), fstype="nfs4")]
    monkeypatch.setattr(host.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    room, kind = host.check_disk(Home(), Settings())
    assert room.verdict == verdict
    assert "does not support nfs4: set `stack.data_dir`" in kind.text


def test_hooks_that_do_not_attach_are_listed(cli, tmp_path):
    (tmp_path / "verl").mkdir()
    (tmp_path / "verl/__init__.py").touch()  # a verl in which every target has moved
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    lines = cli("doctor", PYTHONPATH=path, RLMONITOR_PORT=str(free_port())).splitlines()
    assert any(line.split()[:3] == ["warning", "verl", "missing"] for line in lines)
