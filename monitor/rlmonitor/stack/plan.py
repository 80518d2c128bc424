"""Prepares the stack on this host: finds the programs, reserves their ports, and writes their files."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from rlmonitor.settings.address import join_address, local_url
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.stack import credentials
from rlmonitor.stack.configs import grafana
from rlmonitor.stack.configs.alertmanager import alertmanager_config
from rlmonitor.stack.configs.assets import asset_files
from rlmonitor.stack.configs.prometheus import prometheus_config
from rlmonitor.stack.configs.wiring import Wiring
from rlmonitor.stack.files import write_private
from rlmonitor.stack.ports import reserve_port
from rlmonitor.stack.programs import (
    ALERTMANAGER,
    GRAFANA,
    PROMETHEUS,
    Program,
    enabled_programs,
    find_binary,
    grafana_homepath,
    in_home,
)


@dataclass(frozen=True)
class Launch:
    program: Program
    url: str
    command: list[str]
    environment: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Plan:
    launches: list[Launch]
    notes: list[str]  # for the user


def listening_host(program: Program, settings: Settings) -> str:
    return settings.host if program is GRAFANA else "127.0.0.1"


def prepare(home: Home, settings: Settings, held: ExitStack) -> Plan:
    """The ports stay reserved until `held` closes."""
    stack = settings.stack
    found = {program: find_binary(program, home, stack) for program in enabled_programs(stack)}
    binaries = {program: binary for program, binary in found.items() if binary}
    ports, notes = {}, []
    # Ports that the user chose come first, so that no other program takes one as its default.
    for program in sorted(binaries, key=lambda each: each.settings(stack).port is None):
        wanted = program.settings(stack).port
        claim = held.enter_context(reserve_port(program, listening_host(program, settings), wanted))
        ports[program] = claim.getsockname()[1]
        if not wanted and ports[program] != program.usual_port:
            notes.append(
                f"Port {program.usual_port} is in use, so {program.title} is on {ports[program]}. "
                f"`stack.{program.name}.port` chooses one."
            )
    if missing := [program.title for program in found if program not in binaries]:
        notes.append(
            f"Not installed: {', '.join(missing)}. Run `rlmonitor install` (with no network: `--from DIR`), "
            "then start again. Runs, alerts and pages work already."
        )
    if not binaries:
        return Plan([], notes)
    setup = _Setup(home, settings, ports)
    setup.write_files()
    return Plan([setup.launch(program, binary) for program, binary in binaries.items()], notes)


class _Setup:
    def __init__(self, home: Home, settings: Settings, ports: dict[Program, int]) -> None:
        self._home, self._settings, self._stack, self._ports = home, settings, settings.stack, ports
        self._configs, self._secrets = home.root / "stack/config", home.root / "stack/secrets"
        self._server_url = local_url(settings.host, settings.port)
        self._urls = {program: local_url(listening_host(program, settings), port) for program, port in ports.items()}

    def write_files(self) -> None:
        wiring = Wiring(
            server=self._server_url.removeprefix("http://"),
            addresses={program: url.removeprefix("http://") for program, url in self._urls.items()},
            secrets=self._secrets,
            rules=self._configs / "rules",
            dashboards=self._configs / "dashboards",
            home=self._home.root,
        )
        files = {
            "prometheus.yml": prometheus_config(self._stack, wiring),
            "alertmanager.yml": alertmanager_config(self._stack, wiring),
            "grafana.ini": grafana.grafana_ini(self._stack, wiring),
        }
        files |= {f"provisioning/{name}": text for name, text in grafana.provisioning(self._stack, wiring).items()}
        files |= asset_files(self._settings.public_url or self._server_url)
        credentials.write_secrets(self._home, self._secrets)
        write_private(self._configs, files)

    def launch(self, program: Program, binary: Path) -> Launch:
        data = in_home(self._home, self._stack.data_dir) / program.name
        self._home.create(data, self._home.logs)
        environment = {name: text for name, text in os.environ.items() if not name.startswith("RLMONITOR_")}
        if program is GRAFANA:
            homepath = grafana_homepath(binary, self._home, self._stack)
            flags = ["server", f"--homepath={homepath}", f"--config={self._configs / 'grafana.ini'}"]
            environment |= self._grafana_environment(data)
        else:
            flags = [
                f"--config.file={self._configs / program.name}.yml",
                f"--web.config.file={self._secrets / credentials.web_config_file(program)}",
                f"--web.listen-address={join_address(listening_host(program, self._settings), self._ports[program])}",
                *self._storage_flags(program, data),
            ]
        command = [str(binary), *flags, *program.settings(self._stack).flags]
        return Launch(program, self._urls[program], command, environment)

    def _storage_flags(self, program: Program, data: Path) -> list[str]:
        if program is ALERTMANAGER:
            return [f"--storage.path={data}", "--cluster.listen-address="]  # a cluster would listen on every address
        own = self._stack.prometheus
        size = [f"--storage.tsdb.retention.size={own.retention_size}"] if own.retention_size else []
        return [f"--storage.tsdb.path={data}", f"--storage.tsdb.retention.time={own.retention}", *size]

    def _grafana_environment(self, data: Path) -> dict[str, str]:
        host = self._settings.host
        unproxied = os.environ.get("NO_PROXY") or os.environ.get("no_proxy", "")
        return {
            "GF_SERVER_HTTP_ADDR": host,
            "GF_SERVER_HTTP_PORT": str(self._ports[GRAFANA]),
            "GF_PATHS_DATA": str(data),
            "GF_PATHS_LOGS": str(data / "logs"),
            "GF_PATHS_PLUGINS": str(data / "plugins"),
            "GF_PATHS_PROVISIONING": str(self._configs / "provisioning"),
            # Browsers send a host's cookies to all its ports, so two Grafanas need two names.
            "GF_AUTH_LOGIN_COOKIE_NAME": f"grafana_session_{self._ports[GRAFANA]}",
            "NO_PROXY": f"{host},{unproxied}",  # the token must not go to a proxy
            grafana.TOKEN_VARIABLE: self._home.token(),
            grafana.PASSWORD_VARIABLE: credentials.password(self._home, PROMETHEUS),
        }
