import pytest

from tests.stack.dashboards.scene import running


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with running(tmp_path_factory.mktemp("scene")) as stack:
        yield stack
