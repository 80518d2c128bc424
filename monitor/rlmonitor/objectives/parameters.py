"""The choices that make an algorithm. The defaults are verl's GRPO."""

from typing import Annotated, Literal

from msgspec import Meta

from rlmonitor.settings.section import Positive, Section

Aggregation = Literal["token-mean", "token-sum", "seq-mean-token-sum", "seq-mean-token-mean", "seq-mean-token-sum-norm"]
KlEstimator = Literal["k1", "k2", "k3", "abs"]
_NotNegative = Annotated[float, Meta(ge=0, le=1e9)]
_Fraction = Annotated[float, Meta(ge=0, le=1)]


class Parameters(Section, frozen=True):
    baseline: Literal["none", "group_mean", "leave_one_out", "critic"] = "group_mean"
    scale: Literal["none", "group_std", "batch_std"] = "group_std"  # only with a group's baseline
    std_epsilon: _NotNegative = 1e-6
    per_component: bool = False  # normalise each reward component, then add them
    weights: dict[str, float] = {}  # noqa: RUF012 (msgspec copies it). Empty: every component, at 1
    whiten: Literal["none", "tokens", "rollouts"] = "none"  # over the whole batch
    gamma: _Fraction = 1.0
    lam: _Fraction = 1.0

    loss: Literal["clip", "reinforce"] = "clip"
    ratio: Literal["token", "sequence"] = "token"
    clip_low: _NotNegative = 0.2
    clip_high: _NotNegative = 0.2
    dual_clip: Annotated[float, Meta(gt=1)] | None = 3.0

    kl_coef: _NotNegative = 0.0  # in the loss
    kl_estimator: KlEstimator = "k3"
    kl_limit: Positive | None = 10.0  # of k3
    kl_times_ratio: bool = False
    reward_kl_coef: _NotNegative = 0.0
    reward_kl_estimator: KlEstimator = "k1"

    aggregation: Aggregation = "token-mean"
    length_scale: Positive | None = None  # the constant of seq-mean-token-sum-norm

    def __post_init__(self) -> None:
        if self.per_component and not self.uses_group:
            raise ValueError("`per_component` needs the baseline `group_mean` or `leave_one_out`")

    @property
    def uses_group(self) -> bool:
        return self.baseline in ("group_mean", "leave_one_out")

    @property
    def needs_batch(self) -> bool:
        return self.whiten != "none" or (self.uses_group and self.scale == "batch_std")
