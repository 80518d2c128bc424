"""One running stack, on IPv6 and with much configured, seen from all sides."""

from contextlib import suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest

from rlmonitor.stack.configs.wiring import ASSETS
from tests.stack.stand_ins import configure, web_server
from tests.support.jobs import Script
from tests.support.stack import Stack
from tests.support.waiting import wait_until

PAGES = {"/metrics": b"exporter_probe 1\n", "/npu": b"npu_probe 2\n", "/engine": b"engine_probe 3\n"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    home = folder / "a home [1] $x"
    with web_server(PAGES) as site:
        stack = {
            "exporters": {
                "node": [site.address, f"{site.url}/nothing"],
                "dcgm": [site.address],
                "npu": [f"{site.url}/npu"],
            },
            "prometheus": {
                "flags": ["--rules.alert.resend-delay=1s"],  # the first comes before Alertmanager is discovered
                "retention": "7d",
                "retention_size": "1GB",
                "rule_files": ["site.yml"],
                "remote_write": [{"url": f"{site.url}/write", "queue_config": {"batch_send_deadline": "1s"}}],
            },
            "alertmanager": {
                "receivers": [{"name": "site", "webhook_configs": [{"url": f"{site.url}/site"}]}],
                "routes": [{"receiver": "site", "group_wait": "1s"}],
            },
        }
        configure(home, stack=stack)
        (home / "site.yml").write_text("groups: [{name: site, rules: [{alert: SiteRule, expr: vector(1)}]}]")
        with Stack(home, host="::1") as started:
            source = f"""
                rlmonitor.init("p", "r")
                rlmonitor.log({{"critic/score/mean": 0.41}}, step=3)
                rlmonitor.add_target("{site.url}/engine", job="vllm", replica="0")
                wait_for("end")
            """
            job = Script(folder, source, (), {**started.job_environment, "RLMONITOR_HOME": str(folder / "job")})
            yield SimpleNamespace(stack=started, site=site, job=job, home=home)
            job.kill()


def test_prometheus_returns_what_a_job_logged(world):
    [(labels, value)] = world.stack.wait_for("rl_reward")
    assert (labels["run"], labels["job"], value) == ("p/r", "rlmonitor", 0.41)


def test_every_job_is_scraped_and_only_the_server_gets_the_token(world):
    world.stack.wait_for("count(up == 1) == 7")
    jobs = {labels["job"] for labels, _ in world.stack.query("up")}
    assert jobs == {"rlmonitor", "prometheus", "alertmanager", "node", "dcgm", "npu", "vllm"}
    assert world.stack.query('engine_probe{job="vllm", run="p/r", replica="0"}')[0][1] == 3
    assert world.stack.query('npu_probe{job="npu"}')[0][1] == 2
    assert not any("Authorization" in request.headers for request in world.site.requests)


def test_our_rules_and_the_sites_are_loaded(world):
    loaded = {group["file"].rpartition("/")[2] for group in world.stack.prometheus("rules")["groups"]}
    assert loaded == {"site.yml", *(path.name for path in ASSETS.glob("rules/*.yml"))}


def test_retention_and_remote_write_take_effect(world):
    assert world.stack.prometheus("status/runtimeinfo")["storageRetention"] == "1w or 1GiB"
    wait_until(lambda: any(request.path == "/write" and request.body for request in world.site.requests))


def test_a_rule_reaches_the_sites_receiver(world):
    wait_until(lambda: "SiteRule" in [alert["labels"]["alertname"] for alert in world.site.alerts("/site")])


@pytest.mark.parametrize("program", ["prometheus", "alertmanager"])
def test_nothing_answers_without_the_password(world, program):
    for login in (None, ("admin", "admin"), ("admin", world.stack.token)):
        assert httpx.get(f"{world.stack.address(program)}/metrics", auth=login, trust_env=False).status_code == 401


def test_secrets_are_in_private_files_only(world):
    world.stack.wait_for("rl_reward")
    secrets = [world.stack.token, *map(world.stack.password, ("prometheus", "alertmanager", "grafana"))]
    assert len(set(secrets)) == 4
    lines = " ".join(word for child in world.stack.children() for word in child.cmdline())
    assert not any(secret in lines for secret in secrets)
    for path in world.home.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            if any(secret.encode() in path.read_bytes() for secret in secrets):
                assert path.stat().st_mode & 0o077 == 0, path
                assert path.name == "token" or path.name.endswith("-password"), path


def test_they_listen_on_loopback_only(world):
    sockets = [each for child in world.stack.children() for each in child.net_connections()]
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"] * 2


def test_status_says_where_the_passwords_are(world, cli):
    said = cli("status", RLMONITOR_HOME=str(world.home))
    for program in ("prometheus", "alertmanager"):
        assert world.stack.address(program) in said
        assert f"user admin, password in {world.home / program}-password" in said
        assert world.stack.password(program) not in said


def test_doctor_names_only_the_exporter_that_fails(world, cli):
    world.stack.wait_for("count(up == 1) == 7")
    world.stack.wait_for("up == 0")
    said = cli("doctor", RLMONITOR_HOME=str(world.home))
    assert "of 8 targets answer" in said
    assert f"can't scrape {world.site.url}/nothing" in said
    assert "takes the token" in said
    assert "only this machine can reach it" in said
    assert f"ready at {world.stack.address('alertmanager')}" in said


def test_doctor_names_a_wrong_token(world, cli):
    assert "refused our token" in cli("doctor", status=1, RLMONITOR_HOME=str(world.home), RLMONITOR_TOKEN="wrong")
