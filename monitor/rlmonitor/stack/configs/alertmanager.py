"""alertmanager.yml: Prometheus's alerts come to us, and the site's receivers may have those and ours."""

from rlmonitor.schema.alerts import FORWARDED_ALERT
from rlmonitor.settings.stack import NO_RECEIVER, OUR_RECEIVER, StackSettings
from rlmonitor.stack.configs.wiring import Wiring
from rlmonitor.stack.credentials import bearer_auth
from rlmonitor.stack.files import as_yaml


def alertmanager_config(stack: StackSettings, wiring: Wiring) -> str:
    own = stack.alertmanager
    webhook = {
        "url": f"http://{wiring.server}/api/v1/alertmanager",
        "send_resolved": True,
        "http_config": bearer_auth(wiring.secrets),
    }
    to_us = {
        "receiver": OUR_RECEIVER,
        "matchers": [f'alertname!="{FORWARDED_ALERT}"'],
        "group_wait": "1s",
        "group_interval": "10s",
        "repeat_interval": "1m",  # so that a restarted server soon knows what is firing
        "continue": True,
    }
    to_site = own.routes or [{"receiver": receiver["name"], "continue": True} for receiver in own.receivers]
    return as_yaml(
        {
            **own.extra,
            "route": {"receiver": NO_RECEIVER, "group_by": ["alertname", "run", "alert"], "routes": [to_us, *to_site]},
            "receivers": [{"name": NO_RECEIVER}, {"name": OUR_RECEIVER, "webhook_configs": [webhook]}, *own.receivers],
        }
    )
