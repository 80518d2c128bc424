"""The interpreters that have a trainer installed. `scripts/trainer-env` builds them."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.verl_cpu.job import HERE

LATEST_VERL = "0.10"


def interpreter(variable):
    python = os.environ.get(variable)
    if not python:
        reason = f"{variable} is not set: point it at bin/python of an environment from scripts/trainer-env"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    return str(Path(python).absolute())


def verl(version):
    return interpreter("RL_VERL_PYTHON" if version == LATEST_VERL else f"RL_VERL_{version.replace('.', '')}_PYTHON")


@pytest.fixture(scope="session")
def verl_python():
    return verl(LATEST_VERL)


@pytest.fixture(scope="session")
def trl_python():
    return interpreter("RL_TRL_PYTHON")


@pytest.fixture(scope="session")
def toy(verl_python, tmp_path_factory):
    """The folder with the toy task's model and prompts."""
    return write_toy(verl_python, tmp_path_factory.mktemp("toy"))


def write_toy(python, directory):
    subprocess.run([python, HERE / "toy.py", directory], check=True, timeout=300)
    return directory
