import pytest

from tests.hardware.fakes import Accelerators
from tests.support.stack import require


@pytest.fixture
def accelerators(tmp_path):
    require("cc")
    return Accelerators(tmp_path / "accelerators")
