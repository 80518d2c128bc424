"""Writes the files that docker-compose.yml mounts, from the settings in configs/rlmonitor.yaml.

Run `python -m rlmonitor.stack.generate` in the folder that holds docker-compose.yml.
"""

import sys
from pathlib import Path, PurePosixPath

from rlmonitor.schema.errors import MonitorError
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from rlmonitor.settings.model import Settings
from rlmonitor.stack.configs import grafana
from rlmonitor.stack.configs.alertmanager import alertmanager_config
from rlmonitor.stack.configs.prometheus import prometheus_config
from rlmonitor.stack.configs.wiring import Wiring
from rlmonitor.stack.programs import PROGRAMS

COMPOSE = Wiring(
    server=f"rlmonitor:{Settings().port}",
    addresses={program: f"{program.name}:{program.usual_port}" for program in PROGRAMS},
    secrets=PurePosixPath("/secrets/stack"),
    rules=PurePosixPath("/rules"),
    dashboards=PurePosixPath("/dashboards"),
    home=PurePosixPath("/configs"),
)


def compose_files(root: Path) -> dict[Path, str]:
    home = Home(root / "configs")
    home.config = home.root / "rlmonitor.yaml"
    stack = load_settings(home).stack
    provisioning = grafana.provisioning(stack, COMPOSE)
    return {
        root / "configs/prometheus.yml": prometheus_config(stack, COMPOSE),
        root / "configs/alertmanager.yml": alertmanager_config(stack, COMPOSE),
        root / "configs/grafana.ini": grafana.grafana_ini(stack, COMPOSE),
        **{root / "grafana/provisioning" / name: text for name, text in provisioning.items()},
    }


def main() -> None:
    try:
        for path, text in compose_files(Path()).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            print(path)
    except (MonitorError, OSError) as error:
        sys.exit(f"rlmonitor: {error}")


if __name__ == "__main__":
    main()
