"""No container engine runs here. The files are checked by their own validators, and their commands run as processes."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import yaml

from rlmonitor.settings.address import public_url
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from rlmonitor.stack import health
from rlmonitor.stack.children import Children
from rlmonitor.stack.generate import compose_files
from rlmonitor.stack.installer.releases import VERSIONS
from rlmonitor.stack.programs import PROMETHEUS
from rlmonitor.stack.rules.files import GROUPS
from rlmonitor.stack.rules.model import SERVER
from tests.support.server import Server
from tests.support.stack import require
from tests.support.waiting import free_port, wait_until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
MANIFESTS = [
    each for path in sorted(ROOT.glob("deploy/kubernetes/*.yaml")) for each in yaml.safe_load_all(path.read_text())
]


def test_generated_files_are_current():
    for path, text in compose_files(ROOT).items():
        assert path.read_text() == text, "run `python -m rlmonitor.stack.generate`"


def test_compose_is_pinned_confined_and_complete():
    for program, version in VERSIONS.items():
        assert SERVICES[program.name]["image"].partition(":")[2].removeprefix("v") == version
    for name, service in SERVICES.items():
        assert service["user"] == "65534:65534"
        assert name == "secrets" or service["healthcheck"]["test"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for source in [volume.partition(":")[0] for volume in service["volumes"] if volume.startswith(".")]:
            assert (ROOT / source).exists(), source


def test_compose_accepts_its_file():
    if shutil.which("docker-compose") is None:
        pytest.skip("docker-compose is not installed")
    subprocess.run(["docker-compose", "config", "--quiet"], cwd=ROOT, check=True)


def test_the_services_of_compose_work_together_as_processes(home, tmp_path):
    server, ports = Server(home), {"prometheus": free_port(), "alertmanager": free_port()}

    def here(text):
        text = re.sub(r"(?<![\w/])/(configs|rules|secrets|prometheus|alertmanager)\b", rf"{tmp_path}/\1", text)
        for usual, port in {8642: server.port, 9090: ports["prometheus"], 9093: ports["alertmanager"]}.items():
            text = re.sub(rf"[\w.]*:{usual}\b", f"127.0.0.1:{port}", text)
        return text

    for source, target, *_ in (volume.split(":") for volume in SERVICES["prometheus"]["volumes"]):
        if source.startswith("."):  # a mount follows a link that is its source, and none within it
            shutil.copytree(ROOT / source, here(target), symlinks=True)
    for path in (tmp_path / "configs").glob("*.yml"):
        path.write_text(here(path.read_text()))
    shutil.copy(ROOT / "configs/rlmonitor.yaml", home / "config.yaml")
    subprocess.run([sys.executable, *map(here, SERVICES["secrets"]["entrypoint"][1:])], check=True)
    prometheus = f"http://127.0.0.1:{ports['prometheus']}"

    def ask(path, **query):
        login = ("admin", Home().secret("prometheus-password"))
        return httpx.get(f"{prometheus}/api/v1/{path}", params=query, auth=login, trust_env=False).json()["data"]

    def targets_up():
        return {row["metric"]["job"] for row in ask("query", query="up == 1")["result"]}

    with server, ExitStack() as held:
        children = held.enter_context(Children(Home()))
        for name, *others in (["prometheus"], ["alertmanager", "prometheus-alertmanager"]):
            children.start([require(name, *others), *map(here, SERVICES[name]["command"])], os.environ)
        wait_until(lambda: health.is_ready(Home(), PROMETHEUS, prometheus))
        wait_until(lambda: targets_up() == {"rlmonitor", "prometheus", "alertmanager"})
        assert {group["name"] for group in ask("rules")["groups"]} == {f"rlmonitor-{name}" for name in GROUPS}
        for name, program in (("rlmonitor", sys.executable), ("alertmanager", require("amtool"))):
            subprocess.run([program, *map(here, SERVICES[name]["healthcheck"]["test"][2:])], check=True)
    script = here(SERVICES["grafana"]["entrypoint"][-1]).replace("$$", "$").replace("/run.sh", "env")
    variables = subprocess.check_output(["sh", "-ec", script], text=True).splitlines()
    assert f"RLMONITOR_TOKEN={server.token}" in variables
    assert f"PROMETHEUS_PASSWORD={Home().secret('prometheus-password')}" in variables


def test_systemd_accepts_the_unit():
    command = [require("systemd-analyze"), "verify", ROOT / "deploy/systemd/rlmonitor.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "rlmonitor" not in done.stderr


def test_kubernetes_accepts_the_manifests():
    for manifest in MANIFESTS:
        checked = [manifest]
        if manifest["kind"] == "RayJob":  # its own schema is not at hand, but that of its pods is
            cluster = manifest["spec"]["rayClusterSpec"]
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}}
            checked = [pod | group["template"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]
        for each in checked:
            kubernetes_validate.validate(each, kubernetes_validate.utils.latest_version(), strict=True)


def test_the_settings_in_the_config_map_are_valid(home):
    home.mkdir()
    [config_map] = [each for each in MANIFESTS if each["kind"] == "ConfigMap"]
    (home / "config.yaml").write_text(config_map["data"]["config.yaml"])
    settings = load_settings(Home())
    assert (settings.host, public_url(settings)) == ("0.0.0.0", SERVER)


def test_notifications_from_compose_link_to_the_published_port(home, monkeypatch):
    home.mkdir()
    shutil.copy(ROOT / "configs/rlmonitor.yaml", home / "config.yaml")
    monkeypatch.setenv("RLMONITOR_HOST", "0.0.0.0")
    assert public_url(load_settings(Home())) == SERVER
