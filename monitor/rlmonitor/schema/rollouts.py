"""One rollout as users give it, and as it travels and is stored. `rollouts.packing` converts between the two."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, Literal

import msgspec
from isal import isal_zlib
from msgspec import Meta, Struct

from rlmonitor.schema import limits
from rlmonitor.schema.errors import TooLarge

MAX_TOKENS = 1 << 20  # of one rollout

# The numpy type of each per-token array.
TOKEN_ARRAYS = {
    "token_ids": "<i4",
    "action_mask": "|b1",
    "logprobs": "<f4",
    "old_logprobs": "<f4",
    "ref_logprobs": "<f4",
    "rollout_logprobs": "<f4",
    "advantages": "<f4",
    "values": "<f4",
}
TOKEN_FIELDS = ("tokens", *TOKEN_ARRAYS)
REDACTED_ID = -1
OUTCOME_FIELDS = [("reward", "<f8"), ("length", "<f4"), ("group", "<u4")]  # a hash of the group, or 0 for none

Reason = Literal["best", "worst", "longest", "gap", "random", "all"]
PerToken = Any  # a list, a numpy array or a tensor, with one entry for each token of the response
_Label = Annotated[str, Meta(max_length=limits.NAME_CHARS)]
_Whole = Annotated[int, Meta(ge=-limits.STEP_MAGNITUDE, le=limits.STEP_MAGNITUDE)]
_Size = Annotated[int, Meta(ge=0, le=limits.STEP_MAGNITUDE)]
_decode_strings: Callable[[bytes], list[str]] = msgspec.msgpack.Decoder(
    Annotated[list[str], Meta(max_length=MAX_TOKENS)]
).decode
_STRING_BYTES = 48  # a token's text costs about as much time to read as this many bytes do to inflate
_inflation_left = ContextVar("inflation_left", default=float("inf"))


@contextmanager
def limited_inflation() -> Iterator[None]:
    """Decoding a rollout inflates its tokens to check them. Inside, all of them share one limit."""
    outer = _inflation_left.set(limits.INFLATED_TOKEN_BYTES)
    try:
        yield
    finally:
        _inflation_left.reset(outer)


class _Outcome(Struct, kw_only=True, omit_defaults=True):
    prompt: str = ""
    response: str = ""
    reward: float | None = None
    rewards: dict[_Label, float] = {}  # components, by name
    advantage: float | None = None
    data_source: _Label | None = None
    model_version: _Whole | None = None
    finish_reason: _Label | None = None  # "length" means cut off at the length limit
    length: _Size | None = None  # tokens in the response, where no per-token field says so
    turns: _Size | None = None  # by default, the assistant's messages
    messages: list[dict[str, Any]] = []
    metrics: dict[_Label, float] = {}
    info: dict[str, Any] = {}
    # The pipeline sets the rest.
    index: _Size = 0  # the position in its batch
    group_size: _Size = 1  # rollouts in its group, stored or not
    kept: list[Reason] = []  # why its group is in the sample
    redacted: bool = False
    cut: bool = False  # text or tokens were shortened or left out to save space


class Rollout(_Outcome, kw_only=True):
    """One response to one prompt. Making one checks nothing, so it can't raise into training."""

    group: str | int | None = None  # shared by the responses to one prompt
    task_id: str | int | None = None
    prompt_ids: PerToken = None  # decoded into `prompt`, and never stored
    tokens: PerToken = None  # text; "" continues a character that the token before began
    token_ids: PerToken = None
    action_mask: PerToken = None  # true where the model wrote the token
    logprobs: PerToken = None  # under the policy being updated
    old_logprobs: PerToken = None  # under the trainer's policy before the update
    ref_logprobs: PerToken = None
    rollout_logprobs: PerToken = None  # under the sampler
    advantages: PerToken = None
    values: PerToken = None

    @property
    def token_count(self) -> int:
        """Of the tokens that it holds, which are fewer than `length` after a cut."""
        return next((len(data) for name in TOKEN_FIELDS if (data := getattr(self, name)) is not None), 0)


class PackedTokens(Struct, array_like=True):
    """Deflated fields: `tokens` as a MessagePack list, and each array as its byte planes, lowest first."""

    count: Annotated[int, Meta(ge=0, le=MAX_TOKENS)]
    fields: dict[str, bytes]

    def __post_init__(self) -> None:
        for name in self.fields:
            if name == "tokens":
                entries: float = len(self.strings())
            elif name in TOKEN_ARRAYS:
                entries = len(self.inflate(name)) / int(TOKEN_ARRAYS[name][-1])
            else:
                raise ValueError(f"unknown per-token field {name[:40]!r}")
            if entries != self.count:
                raise ValueError(f"`{name}` must have one entry for each of the {self.count} tokens")

    def inflate(self, name: str) -> bytes:
        inflater = isal_zlib.decompressobj()
        limit = limits.REQUEST_BYTES if name == "tokens" else 4 * self.count + 1
        try:
            data = inflater.decompress(self.fields[name], limit)
        except isal_zlib.error as error:  # type: ignore[misc]
            raise ValueError(f"`{name}` is not deflated data") from error
        if not inflater.eof:
            raise ValueError(f"`{name}` is incomplete, or longer than its {self.count} tokens")
        _inflation_left.set(_inflation_left.get() - len(data) - _STRING_BYTES * self.count * (name == "tokens"))
        if _inflation_left.get() < 0:
            raise TooLarge(f"the tokens unpack to more than the limit of {limits.INFLATED_TOKEN_BYTES >> 30} GiB")
        return data

    def strings(self) -> list[str]:
        try:
            return _decode_strings(self.inflate("tokens"))
        except msgspec.DecodeError as error:
            raise ValueError("`tokens` is not a list of strings, one for each token") from error


class StoredRollout(_Outcome, kw_only=True):
    group: _Label | None = None
    task_id: _Label | None = None
    per_token: PackedTokens | None = None


class Figures(Struct, kw_only=True, omit_defaults=True):
    """The scalars of one batch, and what it takes to merge them with those of its step's other batches."""

    time_ns: Annotated[int, Meta(ge=0, le=2**62)] = 0
    size: _Size = 0  # rollouts in the batch
    scalars: dict[Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)], float] = {}
    weights: dict[_Label, _Size] = {}  # how many values a mean covers, where that is not `size`
    outcomes: bytes = b""  # OUTCOME_FIELDS for each rollout
    success_reward: float | None = None

    def __post_init__(self) -> None:
        if len(self.outcomes) % sum(int(dtype[-1]) for _, dtype in OUTCOME_FIELDS):
            raise ValueError("`outcomes` must hold whole records")


class RolloutStep(Struct, kw_only=True, omit_defaults=True):
    """What is kept of one batch. A large one comes in parts, and each repeats the batch's counts."""

    step: _Whole
    validation: bool = False
    part: _Size = 0  # to count a step's rollouts, add up `total` over the parts numbered 0
    total: _Size  # rollouts in the batch, kept or not
    action_tokens: _Size | None = None  # tokens that the model wrote, in the whole batch
    figures: Figures | None = None  # in part 0
    step_bytes: _Size | None = None  # for the rollouts of all of the step's batches together
    origin: _Label | None = None  # of an imported batch, which replaces an earlier one of the same origin
    rollouts: list[StoredRollout] = []
