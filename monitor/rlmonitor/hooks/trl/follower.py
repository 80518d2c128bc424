"""Follows one trainer: a callback for its scalars and steps, and wrappers on its methods for the other phases."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from transformers import Trainer, TrainerCallback

from rlmonitor.client import session
from rlmonitor.client.calls import log
from rlmonitor.client.phases import phase
from rlmonitor.hooks.trl.capture import capture_rollouts, run_config
from rlmonitor.hooks.wrapping import around
from rlmonitor.schema.errors import BadInput

# A trainer that lacks one of these methods goes without its phase.
_PHASES = {
    "_generate": "gen",
    "_tool_call_loop": "tool_calls",
    "_calculate_rewards": "reward",
    "compute_loss": "compute_loss",
    "evaluate": "validation",
    "_save_checkpoint": "save_checkpoint",
    "_load_from_checkpoint": "load_checkpoint",
}
_DEFAULT_PROJECT = "huggingface"


def follow(trainer: Any, project: str | None, name: str | None, url: str | None) -> None:
    if not isinstance(trainer, Trainer):
        raise BadInput(f"attach takes a trainer of TRL or transformers, not {type(trainer).__name__}")
    if any(isinstance(callback, Follower) for callback in trainer.callback_handler.callbacks):
        return
    arguments = trainer.args
    configured = getattr(arguments, "project", _DEFAULT_PROJECT)
    follower = Follower(
        project or ("trl" if configured == _DEFAULT_PROJECT else configured),
        name or arguments.run_name or Path(arguments.output_dir).resolve().name,
        url,
    )
    config = run_config(trainer)
    follower.start(config)
    trainer.add_callback(follower)
    trainer.train = around(partial(follower.training, config), trainer.train)
    for method, phase_name in _PHASES.items():
        if hasattr(trainer, method):
            setattr(trainer, method, around(partial(_phase, phase_name), getattr(trainer, method)))
    trainer.accelerator.backward = around(partial(_phase, "backward"), trainer.accelerator.backward)
    capture_rollouts(trainer)


def _phase(name: str, /, *_: object, **__: object) -> phase | None:
    return phase(name) if session.is_active() else None


class Follower(TrainerCallback):  # type: ignore[misc]
    def __init__(self, project: str, name: str, url: str | None) -> None:
        self._project, self._name, self._url = project, name, url
        self._ours = False
        self._open: list[phase] = []  # `startup`, or `step` and perhaps `optimizer` inside it

    def start(self, arguments: object) -> None:
        if not session.is_active():
            session.init(self._project, self._name, config=arguments, url=self._url)
            self._ours = True

    @contextmanager
    def training(self, arguments: object, /, *_: object, **__: object) -> Iterator[None]:
        self.start(arguments)
        self._open.append(phase("startup").__enter__())
        try:
            yield
        except BaseException as error:
            self._end_phases(error)
            raise
        finally:
            self._end_phases()
            if self._ours:
                self._ours = False
                session.finish()

    def on_train_begin(self, args: object, state: Any, control: object, **_: object) -> None:
        session.expect_steps(state.max_steps)

    def on_step_begin(self, args: object, state: Any, control: object, **_: object) -> None:
        self._end_phases()
        self._open.append(phase("step", step=state.global_step + 1).__enter__())

    def on_pre_optimizer_step(self, args: object, state: object, control: object, **_: object) -> None:
        self._open.append(phase("optimizer").__enter__())

    def on_optimizer_step(self, args: object, state: object, control: object, **_: object) -> None:
        self._end_phases(keep=1)

    def on_step_end(self, args: object, state: object, control: object, **_: object) -> None:
        self._end_phases()

    def on_log(self, args: object, state: Any, control: object, logs: Mapping[str, object], **_: object) -> None:
        if state.is_world_process_zero and session.is_active():
            # TRL logs None for a metric that had no sample.
            log({key: value for key, value in logs.items() if value is not None}, state.global_step)

    def _end_phases(self, error: BaseException | None = None, *, keep: int = 0) -> None:
        while len(self._open) > keep:
            self._open.pop().__exit__(None if error is None else type(error), error, None)
