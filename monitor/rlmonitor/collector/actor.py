"""The collector as a Ray actor: one for each Ray job, on the head node, with no CPU and no port."""

from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rlmonitor.collector import processes
from rlmonitor.collector.collector import Collector
from rlmonitor.collector.protocol import Destination, Greeting, Receipt
from rlmonitor.hardware.fleet import Fleet
from rlmonitor.schema.records import Job, Process, ProcessReport
from rlmonitor.schema.wire import Parcel, sender_of

_INSPECT_SECONDS = 10


class RlmonitorCollector(Collector):
    """Named for Ray's dashboard and logs. A restart gets the same arguments, and finds its spool again."""

    def __init__(self, job: Job, destination: Destination, stray_key: str | None) -> None:
        super().__init__(job, destination, stray_key=stray_key, inspect=_inspect_on_their_nodes, sampler=Fleet)

    def submit(self, greeting: Greeting, parcels: Sequence[Parcel]) -> Receipt:
        receipt = super().submit(greeting, parcels)
        if isinstance(self._hardware, Fleet) and parcels and (node := sender_of(parcels[-1]).node):
            self._hardware.hear_from(node)
        return receipt


def find_actor(name: str) -> Any | None:
    try:
        return ray.get_actor(name)
    except ValueError:
        return None


def create_actor(name: str | None, job: Job, destination: Destination) -> Any:
    """Returns the actor that already has `name`, if one has."""
    head = next(node for node in ray.nodes() if node["Alive"] and "node:__internal_head__" in node["Resources"])  # type: ignore[no-untyped-call]
    options = {
        "name": name,
        "get_if_exists": name is not None,
        "num_cpus": 0,
        "max_restarts": -1,
        # Ray's GCS would keep 3 kB of each call, and push the job's own tasks out of its dashboard for them.
        "enable_task_events": False,
        # Node affinity also escapes a placement group that captures its members' actors.
        "scheduling_strategy": NodeAffinitySchedulingStrategy(head["NodeID"], soft=False),
    }
    return ray.remote(RlmonitorCollector).options(**options).remote(job, destination, name)


def _inspect_on_their_nodes(wanted: Sequence[Process], stacks: bool) -> list[ProcessReport]:
    reports = processes.inspect(wanted, stacks)
    by_node: dict[str, list[Process]] = {}
    for process in wanted:
        if process.node and process.pid_space != processes.pid_space():
            by_node.setdefault(process.node, []).append(process)
    if not by_node:
        return reports
    living = {node["NodeID"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
    task = ray.remote(processes.inspect)
    visits = []
    for node, there in by_node.items():
        if node in living:
            placed = task.options(
                num_cpus=0, max_retries=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node, False)
            )
            visits.append(placed.remote(there, stacks))
        else:
            reports += [ProcessReport(process=each.id, dead=True, note="Ray reports its node dead") for each in there]
    for visit in ray.wait(visits, num_returns=len(visits), timeout=_INSPECT_SECONDS)[0] if visits else []:
        reports += ray.get(visit)
    return reports
