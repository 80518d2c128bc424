import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from rlmonitor.stack.configs.wiring import ASSETS
from rlmonitor.stack.rules.files import GROUPS, generate
from rlmonitor.stack.rules.model import AlertRule
from tests.support.stack import require


@pytest.mark.parametrize("folder", [ASSETS / "rules", Path(__file__).parents[3] / "configs" / "rules"])
def test_the_files_are_current(folder):
    written = {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}
    assert written == generate(), "run `python -m rlmonitor.stack.rules`"


def test_promtool_finds_no_fault():
    command = [require("promtool"), "check", "rules", "--lint-fatal", *ASSETS.glob("rules/*")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_runbook():
    for rule in (rule for rules in GROUPS.values() for rule in rules):
        if isinstance(rule, AlertRule) and not rule.runbook:
            assert "## Next steps" in (files("rlmonitor.alerts") / "runbooks" / f"{rule.name}.md").read_text()
