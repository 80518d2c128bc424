"""These run only beside an idle NVIDIA GPU, in an interpreter whose torch has CUDA."""

import shutil
from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True, scope="package")
def gpu():
    if shutil.which("nvidia-smi") is None or find_spec("torch") is None:
        pytest.skip("it needs an NVIDIA GPU, and torch in this interpreter")
