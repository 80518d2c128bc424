"""Forwards our own alerts, and watches the monitor itself."""

from rlmonitor.schema.alerts import FORWARDED_ALERT
from rlmonitor.schema.limits import GIB
from rlmonitor.stack.rules.model import RUNNING, AlertRule, Rule, lines

_FREE = "{{ $value | humanize1024 }}B"
# These say that a call had a part that could not be used. The trainer's log has said so, and it repeats every step.
_LOST = 'rl_dropped_records_total{reason!~"not_a_number|bad_key|bad_call|too_many_attributes|config_too_large"}'

RULES: list[Rule] = [
    AlertRule(
        FORWARDED_ALERT,
        None,
        "rl_alert_firing unless on (run, alert) rl_alert_muted",
        "0s",
        "{{ $labels.alert }} is firing in {{ $labels.run }}.",
        runbook="{{ $labels.alert }}",
    ),
    AlertRule(
        "monitor_down",
        "critical",
        'up{job="rlmonitor"} == 0',
        "5m",
        "The rlmonitor server at {{ $labels.instance }} has not answered Prometheus for 5 minutes.",
    ),
    AlertRule(
        "monitor_disk_full",
        "critical",
        f"rlmonitor_disk_free_bytes < {GIB // 2}",
        "2m",
        f"The disk of the monitor's home has {_FREE} left.",
    ),
    AlertRule(
        "monitor_disk_filling",
        "warning",
        lines(
            f"rlmonitor_disk_free_bytes < {20 * GIB}",
            "and predict_linear(rlmonitor_disk_free_bytes[1h], 4 * 3600) < 0",
        ),
        "30m",
        f"The disk of the monitor's home has {_FREE} left, and is on course to be full within 4 hours.",
    ),
    AlertRule(
        "notifications_failing",
        "warning",
        lines(
            "rlmonitor_notifications_pending > 0",
            'and on (job, instance) increase(rlmonitor_notifications_total{outcome="failed"}[30m]) > 0',
        ),
        "5m",
        "Sending has failed for 5 minutes, and {{ $value }} notifications are waiting.",
    ),
    AlertRule(
        "records_dropped",
        "warning",
        lines(
            # A reason's series begins at its first drop, which `increase` would miss.
            _LOST,
            f"- (last_over_time({_LOST}[1h] offset 15m) or {_LOST} * 0) > 0",
            f"and on (run) {RUNNING}",
        ),
        "0s",
        '{{ $value | printf "%.0f" }} records were dropped in the last 15 minutes: {{ $labels.reason }}.',
    ),
]
