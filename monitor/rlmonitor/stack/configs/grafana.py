"""Grafana's settings, provisioning and dashboards."""

from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.configs.wiring import Wiring
from rlmonitor.stack.credentials import USER, password_file
from rlmonitor.stack.dashboards import model
from rlmonitor.stack.files import HEADER, as_yaml
from rlmonitor.stack.programs import GRAFANA, PROMETHEUS

# Provisioning takes its secrets from these. `$__file{}` would not do: a `$` in the file gets expanded too.
TOKEN_VARIABLE = "RLMONITOR_TOKEN"
PASSWORD_VARIABLE = "PROMETHEUS_PASSWORD"


def grafana_ini(stack: StackSettings, wiring: Wiring) -> str:
    """Ports and folders are left to `GF_*` variables, as in Grafana's image."""
    sections: dict[str, dict[str, str]] = {
        "security": {
            "admin_user": USER,
            "admin_password": f"$__file{{{wiring.secrets / password_file(GRAFANA)}}}",
            "disable_gravatar": "true",
        },
        "auth.anonymous": {"enabled": "false"},
        "users": {"allow_sign_up": "false"},
        "metrics": {"enabled": "false"},  # they would need no password
        "analytics": {"reporting_enabled": "false", "check_for_updates": "false", "check_for_plugin_updates": "false"},
        "news": {"news_feed_enabled": "false"},
        "snapshots": {"external_enabled": "false"},
        "plugins": {
            "plugin_admin_enabled": "false",
            "preinstall_disabled": "true",
            "preinstall_auto_update": "false",
            "public_key_retrieval_disabled": "true",
        },
        "dashboards": {"min_refresh_interval": f"{min(5, stack.scrape_seconds)}s"},
        "feature_toggles": {"prometheusSpecialCharsInLabelValues": "true"},  # escapes quotes in a run's name
        "log": {"mode": "console"},
    }
    if stack.grafana.public_url:
        sections["server"] = {"root_url": stack.grafana.public_url}
    return HEADER + "".join(
        f"\n[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in values.items())
        for name, values in sections.items()
    )


def provisioning(stack: StackSettings, wiring: Wiring) -> dict[str, str]:
    common = {"type": "prometheus", "access": "proxy", "editable": False}
    options = {"httpMethod": "POST", "timeInterval": f"{stack.scrape_seconds}s"}
    store = {
        "name": "rlmonitor store",
        "uid": model.STORE,
        **common,
        "url": f"http://{wiring.server}/grafana",
        "jsonData": {**options, "manageAlerts": False, "httpHeaderName1": "Authorization"},
        "secureJsonData": {"httpHeaderValue1": f"Bearer ${{{TOKEN_VARIABLE}}}"},
    }
    datasources: list[dict[str, object]] = [store]
    if PROMETHEUS in wiring.addresses:
        prometheus = {
            "name": "rlmonitor Prometheus",
            "uid": model.PROMETHEUS,
            **common,
            "url": f"http://{wiring.addresses[PROMETHEUS]}",
            "jsonData": options,
            "basicAuth": True,
            "basicAuthUser": USER,
            "secureJsonData": {"basicAuthPassword": f"${{{PASSWORD_VARIABLE}}}"},
        }
        datasources.insert(0, prometheus)
    provider = {
        "name": "rlmonitor",
        "folder": "rlmonitor",
        "type": "file",
        "updateIntervalSeconds": 30,
        "options": {"path": str(wiring.dashboards).replace("$", "$$")},
    }
    return {
        "datasources/rlmonitor.yml": as_yaml({"apiVersion": 1, "datasources": datasources}),
        "dashboards/rlmonitor.yml": as_yaml({"apiVersion": 1, "providers": [provider]}),
    }
