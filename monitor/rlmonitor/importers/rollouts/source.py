"""What each reader is given, and what it gives."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.convert import to_rollout, whole
from rlmonitor.rollouts.steps.decode import decode_rollout
from rlmonitor.rollouts.tokenizer import Tokenizer
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Rollout


class Problem(NamedTuple):
    """A record, or a whole file of a folder, that could not be read."""

    path: Path
    position: str  # such as "line 7"; empty for the whole file
    cause: str

    def __str__(self) -> str:
        return f"{self.path}{', ' if self.position else ''}{self.position}: {self.cause}"


@dataclass
class ImportedStep:
    batch: RolloutBatch  # it may be empty, where the source has only scalars
    scalars: dict[str, float] = field(default_factory=dict)  # that the source recorded
    config: dict[str, Any] = field(default_factory=dict)  # the run's, not yet redacted; on the first step only
    needs_tokenizer: bool = False  # a rollout has token ids and no text


@dataclass
class Source:
    path: Path
    tokenizer: Tokenizer | None
    report: Callable[[Problem], None]

    @contextmanager
    def record(self, position: str) -> Iterator[None]:
        """Reports a bad record, and lets the reader go on."""
        try:
            yield
        except BadInput as error:
            self.report(Problem(self.path, position, str(error)))

    def rollout(self, fields: Mapping[str, Any]) -> Rollout:
        rollout = to_rollout(fields)
        return decode_rollout(rollout, self.tokenizer) if self.tokenizer else rollout


def imported(rollouts: list[Rollout], step: int, validation: bool = False) -> ImportedStep:
    unread = any(each.token_ids is not None and not (each.response or each.tokens) for each in rollouts)
    return ImportedStep(RolloutBatch.from_rollouts(rollouts, step=step, validation=validation), needs_tokenizer=unread)


def as_object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadInput(f"{what} must be an object, not {type(value).__name__}")
    return value


def as_list(value: Any, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise BadInput(f"{what} must be a list, not {type(value).__name__}")
    return value or []


def step_of(record: Mapping[str, Any], default: int | None = None) -> int:
    step = whole(record.get("step", default), "step")
    if step is None:
        raise BadInput("it has no `step`")
    return step


def numbers_in(record: Mapping[str, Any]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in record.items()
        if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
    }
