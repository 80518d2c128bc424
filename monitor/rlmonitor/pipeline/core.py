"""Runs an item through steps, in order."""

import copy
import statistics
import time
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar, overload

from rlmonitor.pipeline import saving
from rlmonitor.pipeline.registry import Step, step_name
from rlmonitor.schema.errors import BadInput, MonitorError

Item = TypeVar("Item")


class StepFailed(MonitorError):
    """The item must be dropped. The message quotes none of it, since it may not have been redacted yet."""

    def __init__(self, index: int, step: str, cause: str) -> None:
        super().__init__(f"step {index} of the pipeline, `{step}`, {cause}")
        self.index = index
        self.step = step


class StepTiming(NamedTuple):
    name: str
    seconds: float  # the median of the runs


class Pipeline(Generic[Item]):
    """A step is any callable from an item to an item.

    It may also have `get_config`, `state_dict`, `load_state_dict`, `reset` and `set_seed`.
    """

    def __init__(
        self, steps: Iterable[Callable[[Item], Item]] = (), *, name: str = "pipeline", seed: int | None = None
    ) -> None:
        self.steps: list[Callable[[Item], Item]] = []
        self.name = name
        self.seed = seed
        self.before_step_hooks: list[Callable[[int, Item], object]] = []
        self.after_step_hooks: list[Callable[[int, Item], object]] = []
        self.reset_hooks: list[Callable[[], object]] = []
        self._positions: range | None = None  # of a slice's steps, in the pipeline that it came from
        for step in steps:
            self.insert(len(self), step)

    def insert(self, index: int, step: Callable[[Item], Item]) -> None:
        if not callable(step) or isinstance(step, type):
            raise BadInput(f"a step must be a function or a callable instance, and {step!r} is not")
        self.steps.insert(index, step)
        self._positions = None
        if self.seed is not None and hasattr(step, "set_seed"):
            twins = sum(type(other) is type(step) for other in self.steps)
            step.set_seed(zlib.crc32(f"{self.seed}/{type(step).__name__}/{twins}".encode()))

    @property
    def step_names(self) -> list[str]:
        return [step_name(step) for step in self.steps]

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return f"Pipeline([{', '.join(self.step_names)}], name={self.name!r}, seed={self.seed})"

    @overload
    def __getitem__(self, index: int) -> Callable[[Item], Item]: ...
    @overload
    def __getitem__(self, index: slice) -> "Pipeline[Item]": ...
    def __getitem__(self, index: int | slice) -> "Callable[[Item], Item]":
        """A slice shares its steps and hooks with this pipeline, and keeps their numbers."""
        if not isinstance(index, slice):
            return self.steps[index]
        part = copy.copy(self)
        part.steps = self.steps[index]
        part._positions = (self._positions or range(len(self)))[index]
        return part

    def __call__(self, item: Item) -> Item:
        for index, step in self._numbered():
            item = self._run(index, step, item)
        return item

    def step_through(self, item: Item) -> Iterator[Item]:
        """Yields the input, then each step's result. They are copies, so a later step can't change an earlier one."""
        yield item
        for index, step in self._numbered():
            item = self._run(index, step, copy.deepcopy(item))
            yield item

    def profile_steps(self, item: Item, runs: int = 10, warmup: int = 1) -> list[StepTiming]:
        """Times each step on what the one before gave. Steps with `state_dict` get their state back afterwards."""
        if runs < 1:
            raise BadInput("profiling needs at least one run")
        timings = []
        for index, step in self._numbered():
            state = copy.deepcopy(step.state_dict()) if hasattr(step, "state_dict") else None
            seconds = []
            for _ in range(warmup + runs):
                given = copy.deepcopy(item)
                start = time.perf_counter()
                try:
                    result = self._run(index, step, given)
                    seconds.append(time.perf_counter() - start)
                finally:
                    if state is not None and hasattr(step, "load_state_dict"):
                        step.load_state_dict(copy.deepcopy(state))
            timings.append(StepTiming(step_name(step), statistics.median(seconds[warmup:])))
            item = result
        return timings

    def reset(self) -> None:
        for step in self.steps:
            if hasattr(step, "reset"):
                step.reset()
        for hook in self.reset_hooks:
            hook()

    def save(self, folder: str | Path) -> None:
        saving.save(Path(folder), self.name, self.seed, self.steps)

    def push_to_hub(self, repository: str, *, private: bool = True) -> None:
        saving.push(repository, private, self.save)

    @classmethod
    def load(cls, source: str | Path, *, revision: str | None = None) -> "Pipeline[Item]":
        """From a saved folder, a YAML file, or `hf://OWNER/NAME`. Builds only registered steps."""
        path = saving.locate(str(source), revision)
        spec, steps = saving.read(path)
        pipeline = cls(steps, name=spec.name, seed=spec.seed)
        saving.restore_states(path, spec, steps)  # after seeding, so that a saved generator carries on
        return pipeline

    def _numbered(self) -> Iterator[tuple[int, Step]]:
        return zip(self._positions or range(len(self)), self.steps, strict=True)

    def _run(self, index: int, step: Step, item: Item) -> Item:
        try:
            for hook in self.before_step_hooks:
                hook(index, item)
            result: Item | None = step(item)
            if result is not None:
                for hook in self.after_step_hooks:
                    hook(index, result)
                return result
        except MonitorError as error:  # our own messages quote no content
            raise StepFailed(index, step_name(step), f"failed: {error}") from error
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"raised {type(error).__name__} at {frame.filename}:{frame.lineno}"
            raise StepFailed(index, step_name(step), cause) from error
        raise StepFailed(index, step_name(step), "returned None: a step must return the item")
