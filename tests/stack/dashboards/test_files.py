"""What can be told from the JSON alone."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rlmonitor.schema.hardware import QUANTITIES
from rlmonitor.schema.signals import SIGNALS
from rlmonitor.stack.configs.wiring import ASSETS
from tests.stack.dashboards.grafana import BOARDS, panels

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def expressions(board):
    return [target["expr"] for panel in panels(board) for target in panel["targets"]]


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
@pytest.mark.parametrize("folder", [ASSETS / "dashboards", Path(__file__).parents[3] / "grafana" / "dashboards"])
def test_the_files_are_current(folder):
    from rlmonitor.stack.dashboards.files import generate

    written = {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}
    stale = {name for name, _ in written.items() ^ generate().items()}
    assert not stale, "run `python -m rlmonitor.stack.dashboards`"


def test_provisioning_needs_no_sdk():
    code = "import sys, rlmonitor.stack.generate; sys.exit('grafana_foundation_sdk' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@each_board
def test_it_has_a_run_selector_alerts_and_a_link_to_our_pages(board):
    assert board["templating"]["list"][0]["name"] == "run"
    assert [each["enable"] for each in board["annotations"]["list"]] == [True, True]
    assert any(link.get("url", "").startswith("http://127.0.0.1:8642/") for link in board["links"])
    for panel in panels(board):
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]


@each_board
def test_panels_have_their_own_ids_and_places(board):
    ids = [each["id"] for each in (*panels(board), *(row for row in board["panels"] if row["type"] == "row"))]
    assert len(set(ids)) == len(ids)
    for together in (board["panels"], *(row.get("panels", []) for row in board["panels"])):
        cells = [
            cell
            for place in (each["gridPos"] for each in together)
            for cell in itertools.product(
                range(place["x"], place["x"] + place["w"]), range(place["y"], place["y"] + place["h"])
            )
        ]
        assert len(set(cells)) == len(cells)
        assert len(cells) == 24 * len({y for _, y in cells})


@each_board
def test_variables_are_matched_as_grafana_escapes_them(board):
    variables = {each["name"]: each for each in board["templating"]["list"]}
    text = "\n".join([*expressions(board), *(each["query"] for each in variables.values())])
    for name, variable in variables.items():
        operators = re.findall(rf'(=~?)"\${name}\|?"', text)
        assert operators == ["=~" if variable["multi"] else "="] * text.count(f"${name}")


@each_board
def test_links_encode_names_and_lead_somewhere(board):
    for url in re.findall(r'"url": "(.*?)"', json.dumps(board)):
        for variable in re.findall(r"\$\{(.*?)\}", url):
            assert re.fullmatch(r".+:percentencode|run:customqueryparam:run|__url_time_range", variable)
        known = ["http://127.0.0.1:8642/" + page for page in ("", "run", "timeline", "compare", "runbooks")]
        assert re.split("[?#]", url)[0] in [*known, *(f"/d/{each['uid']}" for each in BOARDS.values())]


def test_only_steps_and_exact_phases_use_the_store():
    assert {name for name, board in BOARDS.items() if "rlmonitor-store" in json.dumps(board)} == {"compare", "timeline"}


def test_the_catalogues_are_covered():
    training, compare, hardware = (" ".join(expressions(BOARDS[name])) for name in ("training", "compare", "hardware"))
    for name in SIGNALS:
        assert f"rl_{name}{{" in training
        assert f'signal="{name}"' in compare
    for scope, quantities in QUANTITIES.items():
        assert [name for name in quantities if f"rl_{scope}_{name}" not in hardware] == []
