"""Makes `rlmonitor` one of the backends of verl's `Tracking`."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rlmonitor.client.calls import log
from rlmonitor.hooks.verl import run, watching
from rlmonitor.hooks.verl.patching import Patch, warn_of_missing


@dataclass
class Backend:
    founded: bool  # nothing earlier had started the run, as in a script that uses `Tracking` on its own
    last_step: int | None

    def log(self, data: Mapping[str, Any], step: int) -> None:
        log(data, step)
        if step == self.last_step:  # for a trainer whose `fit` is out of reach, such as one in `__main__`
            run.flush_worker()


@contextmanager
def _created(
    tracking: Any,
    project_name: str,
    experiment_name: str,
    default_backend: object = None,
    config: object = None,
    *_: object,
    **__: object,
) -> Iterator[None]:
    named = run.is_named(default_backend)
    if named:
        tracking.supported_backend = [*tracking.supported_backend, run.BACKEND]
    yield
    if named:
        founded = not watching.is_on() and run.start(project_name, experiment_name, config)
        tracking.logger[run.BACKEND] = Backend(founded, _last_step(config))
        warn_of_missing()


def _last_step(config: Any) -> int | None:
    """Every trainer writes it into the optimizer's section."""
    for section in ("actor_rollout_ref", "actor", "optim", "total_training_steps"):
        config = config.get(section) if isinstance(config, Mapping) else None
    return config if isinstance(config, int) else None


@contextmanager
def _finished(tracking: Any, exit_code: int = 0, *_: object, **__: object) -> Iterator[None]:
    try:
        yield
    finally:
        backend = getattr(tracking, "logger", {}).get(run.BACKEND)
        # `__del__` also comes here, with 0 whatever happened, so it says nothing of the outcome.
        if backend and backend.founded and not _in_destructor():
            backend.founded = False
            run.stop(ours=True, exit_code=exit_code)


def _in_destructor() -> bool:
    return any(frame.f_code.co_name == "__del__" for frame, _ in traceback.walk_stack(None))


PATCHES = (
    Patch("scalars", ("verl.utils.tracking:Tracking.__init__",), _created, always=True),
    Patch(
        "the exit status of a script's own Tracking", ("verl.utils.tracking:Tracking.finish",), _finished, since="0.9"
    ),
)
