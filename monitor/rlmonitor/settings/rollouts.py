"""What is kept of each batch of rollouts. docs/pipeline.md explains each setting."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from rlmonitor.settings.section import Section

Keep = Literal["sample", "all", "none"]
AtLeastOne = Annotated[int, Meta(ge=1)]


class StepSpec(Section, frozen=True):
    """A registered pipeline step, and the arguments that build it."""

    step: str
    config: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)


class RolloutSettings(Section, frozen=True):
    keep: Keep = "sample"
    groups: AtLeastOne = 2  # for each reason: best, worst, longest, gap, random
    step_bytes: Annotated[int, Meta(ge=50_000)] = 2_000_000  # of a sample; `keep: all` has no such limit
    max_tokens: Annotated[int, Meta(ge=1, le=262_144)] = 131_072  # of one rollout
    max_chars: Annotated[int, Meta(ge=1, le=1_000_000)] = 500_000  # of one text
    success_reward: float | None = None  # the least reward of a right answer
    tokenizer: str | None = None  # a tokenizer.json, its folder or a Hub repository; a hook's own comes first
    redact_secrets: bool = True
    redact: tuple[str, ...] = ()  # more regular expressions
    plugins: tuple[str, ...] = ()  # modules or .py files that register steps
    steps: tuple[StepSpec, ...] = ()  # they run after decoding, and before redaction
    pipeline: str | None = None  # a saved pipeline, in place of the one that these settings describe
