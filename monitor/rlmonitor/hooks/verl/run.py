"""Starts and ends the run of a verl job, and holds `startup` open until its training loop begins."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rlmonitor.client import ray_state, session
from rlmonitor.client.phases import phase
from rlmonitor.hooks.verl import watching
from rlmonitor.hooks.verl.watching import Stage
from rlmonitor.schema.records import DRIVER

BACKEND = "rlmonitor"
_POLL_SECONDS = 0.2
_startup_over = threading.Event()


def is_named(loggers: Any) -> bool:
    return BACKEND in ([loggers] if isinstance(loggers, str) else loggers or [])


@contextmanager
def spanning(config: Any) -> Iterator[None]:
    """Makes this block the run, if the configuration names us and no block around it, in any process, has done so."""
    is_rl = isinstance(config, Mapping) and "actor_rollout_ref" in config and "trainer" in config
    if not is_rl or not is_named(config["trainer"].get("logger")) or watching.is_on():
        yield
        return
    ours = start(config["trainer"]["project_name"], config["trainer"]["experiment_name"], config)
    startup = phase("startup", DRIVER).__enter__()
    waiter = threading.Thread(target=_await_training, args=(startup,), name="rlmonitor-startup", daemon=True)
    waiter.start()
    try:
        yield
    finally:
        _startup_over.set()
        waiter.join(1)
        stop(ours)


def start(project: str, name: str, config: object) -> bool:
    """Whether the run is ours to end: a script that called `init` itself keeps its run."""
    ours = not session.is_active()
    if ours:
        session.init(project, name, config=config)
    _startup_over.clear()
    watching.switch(True)
    watching.announce(Stage.STARTING)
    return ours


def stop(ours: bool, exit_code: int = 0) -> None:
    watching.switch(False)
    if ours:
        session.finish(exit_code)
    watching.withdraw()


def end_startup() -> None:
    """Called where the training loop runs, which is seldom the process that holds the phase."""
    if not _startup_over.is_set():
        _startup_over.set()
        watching.announce(Stage.TRAINING)


def flush_worker() -> bool:
    """Ray kills the trainer's actor as soon as it returns. Whether this process is such a one."""
    if at_risk := ray_state.in_worker() and not session.is_active():
        session.finish()  # here it only flushes
    return at_risk


def _await_training(startup: phase) -> None:
    while not _startup_over.wait(_POLL_SECONDS) and watching.announced_stage() is not Stage.TRAINING:
        pass
    startup.__exit__(None, None, None)
