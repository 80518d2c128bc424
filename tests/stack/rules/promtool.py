"""Runs `promtool test rules` on the rule files that users get."""

import json
import subprocess
import tempfile
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from rlmonitor.stack.configs.wiring import ASSETS
from tests.support.stack import require


def series(name, labels):
    return name + "{" + ", ".join(f"{label}={json.dumps(value)}" for label, value in labels.items()) + "}"


def scraped(page, **target):
    """Input series for three scrapes, 30 s apart. `page` gives the text for a time in seconds."""
    inputs = {series("up", target): "1 1 1"}
    for seconds in (0, 30, 60):
        # With its type declared, the parser would give a counter a `_total` that Prometheus does not.
        text = "\n".join(line for line in page(seconds).splitlines() if not line.startswith("#"))
        for sample in (sample for family in text_string_to_metric_families(text) for sample in family.samples):
            name = series(sample.name, sample.labels | target)
            inputs[name] = f"{inputs.get(name, '')} {sample.value!r}".replace("nan", "NaN")
    return inputs


def check(inputs, *, alerts=(), values=(), interval="30s"):
    """`alerts` has (time, name, [(labels, annotations)]), and `values` has (time, PromQL, {labels: value})."""
    case = {
        "interval": interval,
        "input_series": [{"series": name, "values": samples.strip()} for name, samples in inputs.items()],
        "alert_rule_test": [
            {
                "eval_time": time,
                "alertname": name,
                "exp_alerts": [{"exp_labels": labels, "exp_annotations": notes} for labels, notes in expected],
            }
            for time, name, expected in alerts
        ],
        "promql_expr_test": [
            {
                "eval_time": time,
                "expr": promql,
                "exp_samples": [{"labels": labels, "value": value} for labels, value in expected.items()],
            }
            for time, promql, expected in values
        ],
    }
    rule_files = [str(path) for path in sorted(ASSETS.glob("rules/*.yml"))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test.yml")
        path.write_text(yaml.safe_dump({"rule_files": rule_files, "evaluation_interval": interval, "tests": [case]}))
        done = subprocess.run([require("promtool"), "test", "rules", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
