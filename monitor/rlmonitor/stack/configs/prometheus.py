"""prometheus.yml, in the words that both 2.42 and 3 accept."""

import glob
from pathlib import Path

from msgspec.structs import asdict

from rlmonitor.schema.targets import parse_address
from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.configs.wiring import Wiring
from rlmonitor.stack.credentials import basic_auth, bearer_auth
from rlmonitor.stack.files import as_yaml
from rlmonitor.stack.programs import ALERTMANAGER, PROMETHEUS, Program


def prometheus_config(stack: StackSettings, wiring: Wiring) -> str:
    own, interval = stack.prometheus, f"{stack.scrape_seconds}s"
    token = bearer_auth(wiring.secrets)
    discovery = {"url": f"http://{wiring.server}/api/v1/targets", "refresh_interval": interval, **token}

    def reach(program: Program) -> dict[str, object]:
        return {"static_configs": [{"targets": [wiring.addresses[program]]}], **basic_auth(program, wiring.secrets)}

    jobs = [
        {"job_name": "rlmonitor", "honor_labels": True, "static_configs": [{"targets": [wiring.server]}], **token},
        # Each target brings its own `job`. The token goes to the server alone, never to a target.
        {"job_name": "rlmonitor-targets", "http_sd_configs": [discovery]},
        *({"job_name": each.name, **reach(each)} for each in (PROMETHEUS, ALERTMANAGER) if each in wiring.addresses),
        *(_exporter_job(job, addresses) for job, addresses in asdict(stack.exporters).items() if addresses),
    ]
    ours = [reach(ALERTMANAGER)] if ALERTMANAGER in wiring.addresses else []
    rules, home = (Path(glob.escape(str(folder))) for folder in (wiring.rules, wiring.home))
    patterns = [rules / "*.yml", *(home / Path(path).expanduser() for path in own.rule_files)]
    return as_yaml(
        {
            "global": {
                "scrape_interval": interval,
                "evaluation_interval": interval,
                "external_labels": own.external_labels,
            },
            "rule_files": list(map(str, patterns)),
            "scrape_configs": [*jobs, *own.scrape_configs],
            "alerting": {"alertmanagers": [*ours, *own.alertmanagers]},
            "remote_write": own.remote_write,
        }
    )


def _exporter_job(job: str, addresses: tuple[str, ...]) -> dict[str, object]:
    groups = [
        {"targets": [address], "labels": {"__scheme__": scheme, "__metrics_path__": path}}
        for scheme, address, path in map(parse_address, addresses)
    ]
    return {"job_name": job, "static_configs": groups}
