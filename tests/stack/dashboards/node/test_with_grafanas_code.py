"""The dashboards, through Grafana's own npm packages. It installs them, and so needs a registry."""

import copy
import json
import shutil
import string
import subprocess
from pathlib import Path

import pytest

from tests.stack.dashboards.grafana import BOARDS, View, escape, panel, panels
from tests.stack.dashboards.scene import ENDED, LIVE
from tests.support.stack import require

pytestmark = [pytest.mark.extended, pytest.mark.timeout(900)]
PANELS = [each for board in BOARDS.values() for each in panels(board)]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = shutil.copytree(Path(__file__).parent, tmp_path_factory.mktemp("node"), dirs_exist_ok=True)
    for command in (
        [require("npm"), "install", "--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund"],
        # Two of its files are needed, and its dependencies take half a gigabyte.
        ["npm", "pack", "@grafana/prometheus@13.2.3"],
        ["tar", "xf", "grafana-prometheus-13.2.3.tgz"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return folder


def node(workspace, *arguments, given=None):
    done = subprocess.run(["node", *arguments], cwd=workspace, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def type_errors(workspace, boards):
    lines = ["import { dashboard, type Visualisation } from './types';"]
    lines += [f"dashboard({json.dumps(board, indent=1)});" for board in boards]
    for each in (each for board in boards for each in panels(board)):
        drawn = {
            "type": each["type"],
            "options": each["options"],
            "custom": each["fieldConfig"]["defaults"].get("custom", {}),
        }
        lines.append(f"({json.dumps(drawn)}) satisfies Visualisation;")
    (workspace / "checked.ts").write_text("\n".join(lines))
    done = subprocess.run(["node", "node_modules/typescript/bin/tsc"], cwd=workspace, capture_output=True, text=True)
    return done.stdout + done.stderr


def draw(workspace, scene, board, title, **chosen):
    view, drawn = View(scene, board, **chosen), panel(board, title)
    (frames,) = node(
        workspace, "draw.js", given=[{"panel": drawn, "results": list(map(view.result, drawn["targets"]))}]
    )
    return frames


def test_the_json_has_grafanas_types(workspace):
    assert type_errors(workspace, BOARDS.values()) == ""


def test_the_type_check_can_fail(workspace):
    board = copy.deepcopy(BOARDS["overview"])
    board["panels"][0]["gridPos"]["w"] = "wide"
    board["panels"][1]["options"]["colorMode"] = "loud"
    errors = type_errors(workspace, [board])
    assert "'string' is not assignable to type 'number'" in errors
    assert "loud" in errors


def test_grafana_knows_every_unit(workspace):
    units = {each["fieldConfig"]["defaults"]["unit"] for each in PANELS}
    assert node(workspace, "units.js", "furlongs", *units) == ["furlongs"]


def test_our_tests_escape_variables_as_grafana_does(workspace):
    choices = [[LIVE], [string.punctuation], [LIVE, ENDED]]
    pairs = [(values, {"multi": multi}) for values in choices for multi in (False, True)]
    assert node(workspace, "escape.js", given=pairs) == [escape(*pair) for pair in pairs]


@pytest.mark.parametrize("name", BOARDS)
def test_every_panel_gets_the_fields_that_it_names(workspace, scene, name):
    view = View(scene, name, run=[LIVE, ENDED])
    given = [{"panel": each, "results": list(map(view.result, each["targets"]))} for each in panels(view.board)]
    for each, frames in zip(panels(view.board), node(workspace, "draw.js", given=given), strict=True):
        named = {override["matcher"]["options"] for override in each["fieldConfig"]["overrides"]}
        named |= {order["displayName"] for order in each["options"].get("sortBy", [])}
        assert all(len(frame) >= 2 and named <= set(frame) for frame in frames), each["title"]
        assert len(frames) == 1 or each["type"] not in ("table", "trend"), each["title"]


def test_runs_share_a_step_axis(workspace, scene):
    (frame,) = draw(workspace, scene, "compare", "Reward", run=[LIVE, ENDED])
    assert list(frame) == ["step", LIVE, ENDED]
    assert frame["step"][:5] == [1, 2, 3, 4, 5]
    assert frame[ENDED][:5] == [0.1, 0.2, None, 0.4, None]
    assert frame[LIVE][0] == 0.5001


def test_the_list_has_one_row_for_each_run(workspace, scene):
    (frame,) = draw(workspace, scene, "runs", "Runs")
    assert list(frame)[:4] == ["run", "Health", "Step", "Progress"]
    assert dict(zip(frame["run"], frame["Health"], strict=True)) == {LIVE: 5, ENDED: 1}
    (frame,) = draw(workspace, scene, "runs", "Runs", run=[ENDED])  # some of its queries find nothing
    assert (frame["run"], frame["Step"], frame["Reward"]) == ([ENDED], [4], [0.4])


def test_a_long_phase_is_not_cut_off(workspace, scene):
    (frame,) = draw(workspace, scene, "timeline", "Phases by name", run=[LIVE], lane=["agent_0"])
    assert frame["agent_0: waiting_for_ever"][:2] == [0, 1]
    assert None not in frame["agent_0: waiting_for_ever"]
