"""The three outside programs, and where to find them."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home
from rlmonitor.settings.stack import ProgramSettings, StackSettings

_MACHINES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Program:
    name: str
    usual_port: int
    ready_path: str
    in_archive: str  # the binary's path, below the archive's top folder
    on_path: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def settings(self, stack: StackSettings) -> ProgramSettings:
        section: ProgramSettings = getattr(stack, self.name)
        return section


PROMETHEUS = Program("prometheus", 9090, "/-/ready", "prometheus", ("prometheus",))
ALERTMANAGER = Program("alertmanager", 9093, "/-/ready", "alertmanager", ("alertmanager", "prometheus-alertmanager"))
GRAFANA = Program("grafana", 3000, "/api/health", "bin/grafana", ("grafana",))
PROGRAMS = (PROMETHEUS, ALERTMANAGER, GRAFANA)


def enabled_programs(stack: StackSettings) -> list[Program]:
    return [program for program in PROGRAMS if program.settings(stack).enabled]


def this_platform() -> str:
    return f"{platform.system().lower()}-{_MACHINES.get(platform.machine(), platform.machine())}"


def in_home(home: Home, path: str) -> Path:
    return home.root / Path(path).expanduser()


def installed_folder(program: Program, home: Home, stack: StackSettings) -> Path:
    """One for each platform, because machines of several kinds may share a home."""
    return in_home(home, stack.programs_dir) / this_platform() / program.name


def find_binary(program: Program, home: Home, stack: StackSettings) -> Path | None:
    """The one that the settings name, else the one that `install` put in place, else the one on PATH."""
    if named := program.settings(stack).binary:
        if found := shutil.which(in_home(home, named)) or (os.sep not in named and shutil.which(named)):
            return Path(found).absolute()
        raise BadInput(f"`stack.{program.name}.binary` is {named}, which is not an executable file")
    candidates = (str(installed_folder(program, home, stack) / program.in_archive), *program.on_path)
    return next((Path(found).absolute() for found in map(shutil.which, candidates) if found), None)


def version_of(binary: Path) -> str:
    """The first line of `--version`, which also proves that the binary runs here."""
    try:
        done = subprocess.run([binary, "--version"], capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = error.strerror if isinstance(error, OSError) else "no answer"
        raise BadInput(f"{binary.name} does not run on this machine ({cause})") from error
    said = (done.stdout + done.stderr).strip().partition("\n")[0]
    if done.returncode:
        raise BadInput(f"`{binary.name} --version` failed with status {done.returncode}: {said}")
    return said.partition(" (")[0]


def grafana_homepath(binary: Path, home: Home, stack: StackSettings) -> Path:
    prefix = binary.resolve().parent.parent
    named = stack.grafana.homepath
    for folder in [in_home(home, named)] if named else [prefix, prefix / "share/grafana"]:
        if (folder / "conf/defaults.ini").is_file():
            return folder
    raise BadInput(f"set `stack.grafana.homepath` to the folder that holds conf/defaults.ini for {binary}")
