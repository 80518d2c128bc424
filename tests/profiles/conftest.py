import sys
from types import SimpleNamespace

import pytest

from rlmonitor.cli.main import main


@pytest.fixture
def profile(monkeypatch, capfd):
    """Runs `rlmonitor profile ...` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rlmonitor", "profile", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run
