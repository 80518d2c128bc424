"""`/metrics`: families are built at each scrape, from the runs that are open."""

from prometheus_client import generate_latest

from rlmonitor.server.exporter import hardware, phases, runs, user_metrics
from rlmonitor.server.exporter.own_health import OwnHealth
from rlmonitor.server.exporter.text import Family
from rlmonitor.server.monitor import Monitor


def scrape(monitor: Monitor) -> bytes:
    open_runs, health = monitor.open_runs(), OwnHealth(monitor)
    training = [*runs.families(open_runs, monitor.desk.silences), *phases.families(open_runs)]
    readings = hardware.families(open_runs)
    taken = {family.name for family in training + readings} | health.names
    users = user_metrics.families(open_runs, taken)
    return b"".join([*map(Family.text, training), generate_latest(health), *map(Family.text, readings + users)])
