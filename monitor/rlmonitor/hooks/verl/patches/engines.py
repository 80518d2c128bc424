"""Has Prometheus scrape the inference engines and TransferQueue, or says which setting keeps their metrics off."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rlmonitor.client import guard
from rlmonitor.client.calls import add_target
from rlmonitor.hooks.verl.patches import V1_TRAINER
from rlmonitor.hooks.verl.patching import Patch


@contextmanager
def _engines_start(manager: Any, *_: object, **__: object) -> Iterator[None]:
    yield
    rollout = manager.rollout_config
    if needed := _settings_needed(rollout):
        guard.warn_once("engine metrics", f"{rollout.name} exports no metrics. To get them, set {' '.join(needed)}")
        return
    for replica in manager.rollout_replicas:
        for address, labels in _endpoints(replica):
            add_target(address, job=rollout.name, **labels)


def _endpoints(replica: Any) -> list[tuple[str, dict[str, object]]]:
    """From verl 0.10, a replica that parts prefill from decoding lists each of its engines."""
    if hasattr(replica, "get_metrics_server_endpoints"):
        return list(replica.get_metrics_server_endpoints())
    return [(replica._server_address, {"replica": replica.replica_rank})]


def _settings_needed(rollout: Any) -> list[str]:
    needed = ["disable_log_stats=False"] if rollout.disable_log_stats else []
    if rollout.name == "sglang" and not rollout.prometheus.enable and os.getenv("VERL_RL_INSIGHT_ENABLE") != "1":
        needed.append("prometheus.enable=True")
    return [f"actor_rollout_ref.rollout.{setting}" for setting in needed]


def _queue_runs(trainer: Any, *_: object, **__: object) -> None:
    if not trainer.config.transfer_queue.get("metrics", {}).get("enabled"):
        text = "TransferQueue exports no metrics. To get them, set ++transfer_queue.metrics.enabled=True"
        guard.warn_once("queue metrics", text)
    elif address := sys.modules["transfer_queue"].get_metrics_endpoint():
        add_target(address, job="transfer_queue")


PATCHES = (
    Patch(
        "engine addresses",
        ("verl.workers.rollout.llm_server:LLMServerManager._initialize_llm_servers",),
        _engines_start,
    ),
    Patch("TransferQueue's address", (f"{V1_TRAINER}.init",), _queue_runs, since="0.9"),
)
