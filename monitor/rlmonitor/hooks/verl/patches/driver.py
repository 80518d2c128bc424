"""Starts the run in the driver, before any worker, and ends it with the driver's outcome."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rlmonitor.hooks.verl import run, watching
from rlmonitor.hooks.verl.patching import Patch
from rlmonitor.hooks.wrapping import Block, around_decorated, on_result

_MODULES = "VERL_USE_EXTERNAL_MODULES"


def _job(config: object = None, *_: object, **__: object) -> Block:
    return run.spanning(config)


def _task(_: object, /, *args: object, **kwargs: object) -> Block:
    """`python -m` makes verl's entry module `__main__`, where no import hook fires. Its task still passes here."""
    return _job(*args, **kwargs)


@contextmanager
def _ray_starts(*_: object, **__: object) -> Iterator[None]:
    yield
    watching.announce(watching.Stage.STARTING)


def _pass_modules_on(environment: dict[str, Any]) -> None:
    """Before 0.9, verl loads this plugin only through the variable, and a worker without it refuses our name."""
    submitted = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    # Ray refuses a variable that both the submitted job and its driver set.
    if run.BACKEND in os.environ.get(_MODULES, "") and _MODULES not in (submitted.get("env_vars") or {}):
        environment.setdefault("env_vars", {}).setdefault(_MODULES, os.environ[_MODULES])


PATCHES = (
    Patch("the start-up and exit status of a Hydra script", ("hydra:main",), _task, around_decorated, always=True),
    Patch("the start-up and exit status of run_ppo", ("verl.trainer.main_ppo:run_ppo",), _job, always=True),
    Patch("telling the workers of the run", ("ray:init",), _ray_starts),
    Patch(
        f"passing {_MODULES} to the workers",
        ("verl.trainer.constants_ppo:get_ppo_ray_runtime_env",),
        _pass_modules_on,
        on_result,
    ),
)
