"""Stands in for Grafana: fills in variables, and sends the requests that its Prometheus datasource would."""

import json
import re
import time

from rlmonitor.stack.configs.wiring import ASSETS

BOARDS = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in sorted(ASSETS.glob("dashboards/*.json"))}
RANGE_SECONDS = 300


def panels(board):
    """Those in collapsed rows too."""
    return [panel for each in board["panels"] for panel in (each["panels"] if each["type"] == "row" else [each])]


def panel(board, title):
    (found,) = (each for each in panels(BOARDS[board]) if each["title"] == title)
    return found


def escape(values, variable):
    """With `prometheusSpecialCharsInLabelValues` on. test_node.py holds it against Grafana's own code."""
    if not variable["multi"]:
        return re.sub(r'[\\"]', r"\\\g<0>", values[0])
    patterns = [re.sub(r"""[\\"$^*{}\[\]'+?.()|]""", r"\\\g<0>", value) for value in values]
    texts = [re.sub(r'[\\"]', r"\\\g<0>", pattern) for pattern in patterns]
    return texts[0] if len(texts) == 1 else f"({'|'.join(texts)})"


class View:
    """A dashboard, open at this moment. A variable that is not in `chosen` starts at All, or at its first option.

    One that takes a single value takes the first that is chosen.
    """

    def __init__(self, stack, name, **chosen):
        self.stack, self.board, self.now = stack, BOARDS[name], round(time.time(), 3)
        self.filled = {"__range": f"{RANGE_SECONDS}s", "__rate_interval": "60s"}
        self.options = {}
        for variable in self.board["templating"]["list"]:
            name = variable["name"]
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            window = {"match[]": self.fill(selector), "start": self.now - RANGE_SECONDS, "end": self.now}
            self.options[name] = self._ask(variable, "GET", f"label/{label}/values", params=window)
            if name in chosen:
                self.filled[name] = escape(chosen[name], variable)
            else:
                self.filled[name] = variable.get("allValue") or escape(self.options[name][:1] or [""], variable)

    def fill(self, expression):
        return re.sub(r"\$([a-z_]+)", lambda found: self.filled[found[1]], expression)

    def result(self, target, owner=None):
        form = {"query": self.fill(target["expr"])}
        if target.get("instant"):
            return self._ask(owner or target, "POST", "query", data=form | {"time": self.now})["result"]
        form |= {"start": int(self.now) - RANGE_SECONDS, "end": int(self.now), "step": 1}
        return self._ask(owner or target, "POST", "query_range", data=form)["result"]

    def _ask(self, owner, method, path, **options):
        if owner["datasource"]["uid"] == "rlmonitor-store":
            response = self.stack.http.request(method, f"/grafana/api/v1/{path}", **options)
        else:
            assert owner["datasource"]["uid"] == "rlmonitor-prometheus"
            response = self.stack.request("prometheus", method, f"/api/v1/{path}", **options)
        assert response.status_code == 200, f"{options}: {response.text}"
        return response.json()["data"]


def samples(series):
    return [float(value) for _, value in series.get("values") or [series["value"]]]
