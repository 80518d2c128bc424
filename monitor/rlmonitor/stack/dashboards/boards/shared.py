"""Selectors, links and panels that several dashboards have."""

from collections.abc import Sequence

import msgspec

from rlmonitor.schema.signals import SIGNALS, Family, Group, Unit
from rlmonitor.stack.dashboards.model import Chart, Column, Link, State, Table, Variable
from rlmonitor.stack.rules.files import GROUPS
from rlmonitor.stack.rules.model import RUNNING, SERVER, AlertRule

RUN = 'run="$run"'
RUNS = 'run=~"$run"'
RUNS_OR_NONE = 'run=~"$run|"'  # exporters and the monitor itself belong to no run
ONE_RUN = Variable("run", "rl_attempts")
ALL_RUNS = Variable("run", "rl_attempts", many=True, everything=True)

_RULE_ALERTS = "|".join(
    rule.name for rules in GROUPS.values() for rule in rules if isinstance(rule, AlertRule) and rule.severity
)

UNITS: dict[Unit, str] = {
    "": "none",
    "seconds": "s",
    "tokens": "suffix: tokens",
    "fraction": "percentunit",
    "tokens/s": "suffix: tokens/s",
    "nats": "suffix: nats",
    "GiB": "gbytes",
}
GROUP_TITLES: dict[Group, str] = {
    "reward": "Reward",
    "policy": "Policy",
    "length": "Lengths",
    "mismatch": "Sampler and trainer",
    "speed": "Timing",
    "memory": "Memory",
}
HEALTH = {
    0: State("Healthy", "green"),
    1: State("Finished", "blue"),
    2: State("Warning", "orange"),
    3: State("Lost", "red"),
    4: State("Failed", "red"),
    5: State("Critical", "red"),
}


def page(title: str, path: str, run: str = "run") -> Link:
    """`run` names the variable that holds the run."""
    return Link(title, f"{SERVER}/{path}?run=${{{run}:percentencode}}")


HOME = Link("rlmonitor", f"{SERVER}/")
RUN_PAGE = page("Run page", "run")
TIMELINE_PAGE = page("Timeline page", "timeline")
SERIES_RUN_PAGE = page("Run page", "run", "__field.labels.run")
ROW_RUN_PAGE = page("Run page", "run", "__data.fields.run")
ROW_OVERVIEW = Link("Overview", "/d/rlmonitor-overview?var-run=${__data.fields.run:percentencode}&${__url_time_range}")


def latest(series: str) -> str:
    """A run leaves /metrics some minutes after its end, and its last figures should stay on the screen."""
    return f"last_over_time({series}[$__range])"


def health(runs: str) -> str:
    """The worst code of `HEALTH` that applies. A run that was running and is no longer scraped has none."""

    def ended(state: str, code: int) -> str:
        return "(" + latest(f'rl_run_state{{{runs}, state="{state}"}}') + f" == 1) * {code}"

    def alerting(severity: str, code: int) -> str:
        return firing(f'{runs}, run!="", severity="{severity}"') + f" * {code}"

    running = f'(rl_run_state{{{runs}, state="running"}} == 1) * 0'
    causes = [running, ended("finished", 1), alerting("warning", 2), ended("lost", 3), ended("failed", 4)]
    causes.append(alerting("critical", 5))
    return f"max by (run) ({' or '.join(causes)})"


def firing(matchers: str) -> str:
    """The server's alerts, and those of our Prometheus rules."""
    rules = f'ALERTS{{{matchers}, alertstate="firing", alertname=~"{_RULE_ALERTS}"}}'
    named = f'label_replace({rules}, "alert", "$1", "alertname", "(.+)")'
    return f"max by (run, alert, severity) (rl_alert_firing{{{matchers}}} or {named})"


def progress(runs: str) -> str:
    return f"{latest(f'rl_step{{{runs}}}')} / ({latest(f'rl_planned_steps{{{runs}}}')} > 0)"


def since_last_step(runs: str) -> str:
    return f"clamp_min(time() - rl_last_step_timestamp_seconds{{{runs}}}, 0) and on (run) {RUNNING}"


def run_devices(quantity: str) -> str:
    """By host and device: the run's own readings, and exporters' on the run's hosts."""
    on_its_hosts = f'rl_device_{quantity}{{run=""}} and on (host) rl_host_memory_total_bytes{{{RUN}}}'
    return f"max by (host, device) (rl_device_{quantity}{{{RUN}}} or ({on_its_hosts}))"


def quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


def signal_chart(name: str, runs: str = RUN) -> Chart:
    signal = SIGNALS[name]
    legend = signal.title if runs == RUN else "{{run}}"
    queries = {legend: f"rl_{name}{{{runs}}}"}
    return Chart(signal.title, signal.help, UNITS[signal.unit], queries, empty="Not logged", links=[SERIES_RUN_PAGE])


def keys_chart(title: str, description: str, unit: str, pattern: str) -> Chart:
    queries = {"{{key}}": f"rl_scalar{{{RUN}, key=~{quoted(pattern)}}}"}
    return Chart(title, description, unit, queries, empty="Not logged", links=[SERIES_RUN_PAGE])


def family_chart(family: Family) -> Chart:
    return keys_chart(family.title, family.help, "none", family.pattern)


def device_utilization() -> Chart:
    busy = run_devices("utilization_ratio")
    queries = {"busiest": f"max({busy})", "mean": f"avg({busy})", "idlest": f"min({busy})"}
    description = "Share of time in which the run's devices computed. A wide gap means that some wait for others."
    return Chart("Device utilisation", description, "percentunit", queries)


def dropped_records(runs: str) -> Chart:
    queries = {"{{reason}}" if runs == RUN else "{{run}}: {{reason}}": f"rl_dropped_records_total{{{runs}}}"}
    description = "What a run sent and the monitor did not keep, since the attempt began."
    return Chart("Records dropped", description, "short", queries, empty="None", links=[SERIES_RUN_PAGE])


def firing_alerts(runs: str, labels: Sequence[str]) -> Table:
    runbook = Link("Runbook", f"{SERVER}/runbooks#${{__data.fields.alert:percentencode}}")
    evidence = RUN_PAGE if runs == RUN else ROW_RUN_PAGE
    return Table(
        "Alerts firing",
        "Click an alert for its evidence on the run's page, or for its runbook.",
        "none",
        {"": f"max by ({', '.join(labels)}) ({firing(runs)})"},
        labels=labels,
        columns={"alert": Column(links=[evidence, runbook])},
        sort_by="alert",
        empty="None",
    )


def open_phases() -> Table:
    return Table(
        "Open now",
        "The 50 oldest phases that have not ended. In a hang, the youngest of a lane is where it stands.",
        "none",
        {"Age": f"topk(50, max by (lane, phase) (rl_phase_open_seconds{{{RUN}}}))"},
        labels=["lane", "phase"],
        columns={"Age": Column("s"), "lane": Column(links=[TIMELINE_PAGE])},
        sort_by="Age",
        empty="None",
    )


def rate(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def quantiles(buckets: str, by: str = "", legend: str = "") -> dict[str, str]:
    counts = f"sum by (le{by and ', '}{by}) ({rate(buckets)})"
    return {f"{legend} p{rank}".strip(): f"histogram_quantile({rank / 100}, {counts})" for rank in (50, 90, 99)}
