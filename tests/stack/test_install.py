"""`install` and `bundle`, against a local server. Every test sets a mirror, so none can reach a real address."""

import configparser
import hashlib
import os
import re
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import requires
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.load import override
from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.configs.assets import asset_files
from rlmonitor.stack.configs.wiring import ASSETS
from rlmonitor.stack.installer.releases import choose_release
from rlmonitor.stack.installer.unpack import unpack
from rlmonitor.stack.programs import GRAFANA, PROGRAMS, PROMETHEUS, this_platform
from tests.stack import stand_ins
from tests.stack.stand_ins import child_named, configure, member, pack, web_server
from tests.support.stack import Stack, require
from tests.support.waiting import free_port

NAMES = {each.name: choose_release(each, "linux-amd64", StackSettings()).file_name for each in PROGRAMS}
GRAFANA_ARCHIVE = pack(("grafana-v13/bin/grafana", stand_ins.GRAFANA.encode()), ("grafana-v13/conf/defaults.ini", b""))


def script_archive(name, version="1"):
    return pack((f"top/{name}", f"#!/bin/sh\necho {name} version {version}\n".encode()))


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def site(home, monkeypatch):
    """Offers small archives, and `offer` replaces them."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with web_server() as served:
        stack = {"mirror": served.url}

        def offer(name, content, **settings):
            served.pages[f"/{NAMES[name]}"] = content
            stack[name] = {"url": f"{served.url}/{NAMES[name]}", "sha256": sha256(content), **settings}
            configure(home, stack=stack)

        offer("prometheus", script_archive("prometheus"))
        offer("alertmanager", script_archive("alertmanager"))
        offer("grafana", GRAFANA_ARCHIVE)
        served.offer = offer
        yield served


def installed(home):
    return sorted(path.name for path in home.glob("programs/*/*") if path.name != ".lock")


def test_real_binaries_go_by_bundle_to_an_offline_home_and_run_there(site, cli, tmp_path):
    for name, *others in (["prometheus"], ["alertmanager", "prometheus-alertmanager"]):
        site.offer(name, pack((f"{name}-1.0/{name}", Path(require(name, *others)).read_bytes())))
    cli("bundle", tmp_path / "bundle", "--no-wheels")
    site.requests.clear()
    offline = tmp_path / "offline"
    configure(offline, public_url="https://monitor.example.com", stack={"mirror": site.url})
    assert cli("install", "--from", tmp_path / "bundle", RLMONITOR_HOME=str(offline)).count("Installed") == 3
    assert site.requests == []

    (offline / "token").write_text("a $trange token")
    with Stack(offline, RLMONITOR_STACK__GRAFANA__ENABLED="true") as stack:
        stack.wait_for("count(up == 1) == 3")
        folder = offline / "programs" / this_platform()
        assert child_named(stack, "prometheus.yml").exe() == str(folder / "prometheus/prometheus")
        assert child_named(stack, "alertmanager.yml").exe() == str(folder / "alertmanager/alertmanager")
        grafana = stack.request("grafana", "GET", "/").json()
        assert grafana["arguments"][:2] == ["server", f"--homepath={folder / 'grafana'}"]
        check_grafanas_files(stack, Path(grafana["arguments"][2].removeprefix("--config=")), grafana["environment"])


def check_grafanas_files(stack, ini_path, environment):
    """Reads them as Grafana's manual says that it does."""
    ini = configparser.ConfigParser(interpolation=None)
    ini.read(ini_path)
    [password_path] = re.fullmatch(r"\$__file\{(.*)\}", ini["security"]["admin_password"]).groups()
    assert Path(password_path).read_text() == stack.password("grafana")
    provisioning = Path(environment["GF_PATHS_PROVISIONING"])
    text = re.sub(
        r"\$\{(\w+)\}", lambda found: environment[found[1]], (provisioning / "datasources/rlmonitor.yml").read_text()
    )
    prometheus, store = yaml.safe_load(text)["datasources"]
    assert (prometheus["uid"], prometheus["url"]) == ("rlmonitor-prometheus", stack.address("prometheus"))
    assert prometheus["secureJsonData"]["basicAuthPassword"] == stack.password("prometheus")
    assert (store["uid"], store["url"]) == ("rlmonitor-store", f"{stack.url}/grafana")
    assert store["secureJsonData"]["httpHeaderValue1"] == "Bearer a $trange token"
    [provider] = yaml.safe_load((provisioning / "dashboards/rlmonitor.yml").read_text())["providers"]
    for source in ASSETS.glob("dashboards/*.json"):
        copy = Path(provider["options"]["path"], source.name).read_text()
        assert copy == source.read_text().replace("http://127.0.0.1:8642", "https://monitor.example.com")


def test_install_downloads_once_and_replaces_only_with_what_works(site, cli, home):
    assert cli("install").count("Installed") == 3
    assert cli("install").count("already installed") == 3
    assert len(site.requests) == 3
    binary = home / "programs" / this_platform() / "prometheus/prometheus"
    site.offer("prometheus", pack(("top/prometheus", b"\x7fELF for another machine")))
    assert "does not run on this machine" in cli("install", status=2)
    assert "version 1" in binary.read_text()
    site.offer("prometheus", script_archive("prometheus", "2"))
    assert "prometheus version 2" in cli("install", "prometheus")
    assert installed(home) == ["alertmanager", "grafana", "prometheus"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>Sign in to the network</html>", "not a whole tar archive"),
        (pack(("top/prometheus", os.urandom(99_000)))[:50_000], "not a whole tar archive"),
        (script_archive("something"), "holds no `prometheus`"),
    ],
    ids=["page", "cut", "other"],
)
def test_an_unusable_archive_leaves_nothing(site, cli, home, content, cause):
    site.offer("prometheus", content)
    assert cause in cli("install", "prometheus", status=2)
    assert installed(home) == []


def test_each_failed_download_is_named_and_the_rest_is_installed(site, cli, home):
    site.pages[f"/{NAMES['prometheus']}"] = script_archive("prometheus", "tampered")
    del site.pages[f"/{NAMES['grafana']}"]
    said = cli("install", status=2)
    assert re.search(f"Prometheus: .*{NAMES['prometheus']} is corrupt", said)
    assert re.search(f"Grafana: .*{site.url}/{NAMES['grafana']}.*404", said)
    assert "install --from DIR" in said
    assert installed(home) == ["alertmanager"]
    site.cut_short = True
    assert "closed after 10 of" in cli("install", "prometheus", status=2)


def test_a_mirror_is_held_to_the_pinned_sum(site, cli, home):
    configure(home, stack={"mirror": site.url})
    release = choose_release(PROMETHEUS, this_platform(), StackSettings())
    site.pages[f"/{release.file_name}"] = script_archive("prometheus")
    assert f"not {release.sha256}" in cli("install", "prometheus", status=2)


def test_offline_each_missing_or_corrupt_archive_is_named_with_its_address(site, cli, home, tmp_path):
    (tmp_path / NAMES["prometheus"]).write_bytes(b"half")
    (tmp_path / NAMES["grafana"]).write_bytes(GRAFANA_ARCHIVE)
    said = cli("install", "--from", tmp_path, status=2)
    assert re.search(f"{NAMES['prometheus']} is corrupt.*Get it from {site.url}/{NAMES['prometheus']}", said)
    assert re.search(f"{NAMES['alertmanager']} is missing.*Get it from {site.url}/{NAMES['alertmanager']}", said)
    assert (installed(home), site.requests) == (["grafana"], [])
    assert "not a folder" in cli("install", "--from", tmp_path / NAMES["grafana"], status=2)


def test_a_proxy_is_used_and_a_password_is_sent_but_never_shown(site, cli, tmp_path):
    behind = f"127.0.0.1:{free_port()}"
    site.offer("grafana", GRAFANA_ARCHIVE, url=f"http://me:hunter2@{behind}/g.tar.gz?signature=hunter3")
    said = cli("install", "grafana", status=2, http_proxy=site.url)
    site.pages[f"http://{behind}/g.tar.gz"] = GRAFANA_ARCHIVE
    said += cli("install", "grafana", http_proxy=site.url)
    assert site.requests[-1].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
    site.pages |= {site.url + path: page for path, page in site.pages.items()}
    said += cli("bundle", tmp_path / "b", "--no-wheels", http_proxy=site.url)
    assert "hunter" not in said + (tmp_path / f"b/bundle-{this_platform()}.json").read_text()


def test_a_bundle_for_another_platform_resumes_and_is_refused_here(site, cli, tmp_path):
    other = "linux-arm64" if this_platform() != "linux-arm64" else "linux-amd64"
    command = ["bundle", tmp_path / "b", "--platform", other, "--no-wheels"]
    cli(*command)
    (tmp_path / "b" / NAMES["grafana"]).write_bytes(b"half")
    cli(*command)
    assert [request.path for request in site.requests[3:]] == [f"/{NAMES['grafana']}"]
    assert f"is a bundle for {other}" in cli("install", "--from", tmp_path / "b", status=2)
    assert "must be one of linux-amd64" in cli("bundle", tmp_path / "b", "--platform", "windows", status=2)


def test_a_bundle_has_the_other_platforms_wheels_and_ours_works_without_the_checkout(site, cli, tmp_path):
    index = tmp_path / "index"
    index.mkdir()
    for requirement in requires("rlmonitor"):
        name = re.match(r"[\w-]+", requirement)[0].replace("-", "_")
        for tag in ("manylinux2014_aarch64", "manylinux2014_x86_64"):
            with zipfile.ZipFile(index / f"{name}-9999-py3-none-{tag}.whl", "w") as wheel:
                wheel.writestr(
                    f"{name}-9999.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 9999\n"
                )
                wheel.writestr(f"{name}-9999.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index), "PIP_CONFIG_FILE": os.devnull}
    cli("bundle", tmp_path / "b", "--platform", "linux-arm64", "--python", "3.10", **pip)
    wheels = {path.name for path in (tmp_path / "b/wheels").iterdir()}
    assert "ray-9999-py3-none-manylinux2014_aarch64.whl" in wheels
    assert not any("x86_64" in name for name in wheels)

    [ours], target = (tmp_path / "b/wheels").glob("rlmonitor-*.whl"), tmp_path / "site-packages"
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", f"--target={target}", ours]
    subprocess.run(command, env={**os.environ, **pip}, check=True)
    probe = "from rlmonitor.stack.configs import assets as a; print(a.__file__, *a.asset_files(''), sep='|')"
    said = subprocess.check_output([sys.executable, "-c", probe], env={"PYTHONPATH": str(target)}, cwd=tmp_path)
    source, *names = said.decode().strip().split("|")
    assert Path(source).is_relative_to(target)
    assert set(names) == set(asset_files(""))
    assert (target / "bin/rlmonitor").exists()


def test_the_pinned_addresses_and_their_overrides():
    def release(program, platform="linux-arm64", **settings):
        return choose_release(program, platform, override(StackSettings(), {program.name: settings}, "test"))

    assert release(GRAFANA).url.endswith("/grafana/release/13.1.3/grafana_13.1.3_31135815010_linux_arm64.tar.gz")
    newer = release(PROMETHEUS, version="v3.13.4", sha256="AB" * 32)
    assert newer.url.endswith("/download/v3.13.4/prometheus-3.13.4.linux-arm64.tar.gz")
    assert newer.sha256 == "ab" * 32
    for program, settings, cause in [
        (PROMETHEUS, {"version": "3.13.4"}, "stack.prometheus.sha256"),
        (PROMETHEUS, {"platform": "darwin-amd64"}, "stack.prometheus.sha256"),
        (PROMETHEUS, {"url": "prometheus.tar.gz"}, "stack.prometheus.url"),
        (GRAFANA, {"version": "13.1.7"}, "stack.grafana.url"),
    ]:
        with pytest.raises(BadInput, match=cause):
            release(program, **settings)


def test_links_inside_an_archive_survive(tmp_path):
    links = member("top/soft", tarfile.SYMTYPE, "a/file"), member("top/hard", tarfile.LNKTYPE, "top/a/file")
    (tmp_path / "a.tar.gz").write_bytes(pack(("./top/a/file", b"text"), *links))
    unpack(tmp_path / "a.tar.gz", tmp_path / "out")
    assert [(tmp_path / "out/top" / name).read_text() for name in ("soft", "hard")] == ["text", "text"]


PATHS = st.lists(st.sampled_from(["a", "b", "..", ".", "outside"]), min_size=1, max_size=3).map("/".join)
KINDS = st.sampled_from([tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])


@given(members=st.lists(st.tuples(PATHS, KINDS, PATHS, st.booleans()), min_size=1, max_size=5))
def test_no_archive_reaches_outside_its_folder(tmp_path_factory, members):
    root = tmp_path_factory.mktemp("unpack").resolve()
    folder, outside = root / "1/2/3/4/out", root / "1/2/3/4/outside"
    folder.mkdir(parents=True)
    outside.write_text("untouched")
    archive = root / "a.tar.gz"
    archive.write_bytes(pack(*(member(str(outside) if whole else name, kind, to) for name, kind, to, whole in members)))
    before = set(root.rglob("*"))
    try:
        unpack(archive, folder)
        assert all(Path(os.path.realpath(path)).is_relative_to(folder) for path in folder.rglob("*"))
    except (BadInput, OSError):
        pass
    assert all(path.is_relative_to(folder) for path in set(root.rglob("*")) - before)
    assert outside.read_text() == "untouched"


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", b"x")],
        [member("up", tarfile.SYMTYPE, "..")],
        [member("first", tarfile.SYMTYPE, "here/.."), member("here", tarfile.SYMTYPE, ".")],
        [member("pipe", tarfile.FIFOTYPE)],
    ],
)
def test_an_archive_that_tries_is_refused(tmp_path, members):
    (tmp_path / "a.tar.gz").write_bytes(pack(*members))
    with pytest.raises(BadInput, match=r"outside its folder|a pipe"):
        unpack(tmp_path / "a.tar.gz", tmp_path / "out")
