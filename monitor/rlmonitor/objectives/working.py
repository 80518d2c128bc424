"""Works out the objective of each token of one rollout, and says what had to be assumed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from rlmonitor.objectives import losses
from rlmonitor.objectives.advantages import Episodes, Floats, Mask, estimate, following
from rlmonitor.objectives.parameters import Parameters
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Rollout

_AGREEMENT = 1e-4  # the trainer works in float32


class Working:
    """Its arrays run over the rollout's tokens. `notes` are by the id of the card that they belong on."""

    def __init__(
        self, group: Sequence[Rollout], member: int, parameters: Parameters, ratio: float | None, recorded: bool
    ) -> None:
        if not 0 <= member < len(group):
            raise BadInput(f"the group has {len(group)} rollouts, and none is number {member}")
        if ratio is not None and not 1e-8 <= ratio <= 1e4:
            raise BadInput("the ratio must be between 0.00000001 and 10,000")
        self.group, self.member, self.parameters = group, member, parameters
        self.rollout = group[member]
        self.notes: defaultdict[str, list[str]] = defaultdict(list)
        self._lengths = np.array([max(each.length or 0, each.token_count, 1) for each in group], dtype=np.intp)
        if self._lengths.max() * len(group) > 1 << 25:
            raise BadInput("the group has too many tokens to explain")
        with np.errstate(all="ignore"):
            self._advantages(recorded)
            self._policy(ratio)
            self._objective()

    # Only cards want these three, and every token's cards share them.
    @cached_property
    def rewards(self) -> Floats:
        totals: Floats = self.estimated.token_rewards.sum(axis=1)
        return totals

    @cached_property
    def group_tokens(self) -> int:
        return int(np.count_nonzero(self.episodes.mask))

    @cached_property
    def next_return(self) -> Floats:
        returns: Floats = following(self.estimated.raw[None, self.member], self.mask[None])[0]
        return returns

    def _padded(self, name: str, rollouts: Sequence[Rollout] = ()) -> Floats:
        rollouts = rollouts or self.group
        table = np.full((len(rollouts), self._lengths.max()), np.nan)
        for row, rollout in zip(table, rollouts, strict=True):
            if (data := getattr(rollout, name)) is not None:
                row[: len(data)] = data
        return table

    def _own(self, name: str) -> Floats:
        row: Floats = self._padded(name, rollouts=[self.rollout])[0]
        return row

    def _masks(self) -> Mask:
        """A token counts unless its rollout says otherwise."""
        masks = np.arange(self._lengths.max()) < self._lengths[:, None]
        for row, rollout in zip(masks, self.group, strict=True):
            if rollout.action_mask is not None:
                row[: len(rollout.action_mask)] = rollout.action_mask
        return masks

    def _episodes(self) -> Episodes:
        group, parameters = self.group, self.parameters
        episodes = Episodes(
            scores=np.array([each.reward for each in group], dtype=np.float64),
            group=np.zeros(len(group), np.intp),
            lengths=self._lengths,
            mask=self._masks(),
            values=self._padded("values") if parameters.baseline == "critic" else None,
        )
        self.component_names = self._component_names()
        if self.component_names:
            table = [[each.rewards.get(name) for name in self.component_names] for each in group]
            episodes.components = np.array(table, dtype=np.float64)
            episodes.weights = np.array([parameters.weights.get(name, 1.0) for name in self.component_names])
        elif parameters.reward_kl_coef:
            difference = self._padded("old_logprobs") - self._padded("ref_logprobs")
            if np.isnan(difference[episodes.mask]).any():
                self.notes["rewards"].append(
                    "The reward's KL penalty is left out: not all log-probabilities are stored."
                )
            else:
                episodes.reward_kl = losses.kl(difference, parameters.reward_kl_estimator, parameters.kl_limit)
        return episodes

    def _component_names(self) -> list[str]:
        if not self.parameters.per_component:
            return []
        stored = list(dict.fromkeys(name for each in self.group for name in each.rewards))
        names = [name for name in self.parameters.weights or stored if name in stored]
        if absent := [name for name in self.parameters.weights if name not in stored]:
            self.notes["rewards"].append(f"These components are not stored, and are left out: {', '.join(absent)}.")
        self.notes["rewards"].append(
            f"The components are {', '.join(names)}."
            if names
            else "No components are stored, so the total is the only one."
        )
        return names

    def _advantages(self, recorded: bool) -> None:
        parameters, rollout, notes = self.parameters, self.rollout, self.notes["advantage"]
        self.episodes = self._episodes()
        self.mask = self.episodes.mask[self.member]
        self.estimated = estimate(self.episodes, parameters)
        self.advantage: Floats = self.estimated.final[self.member]
        self.advantage_from: Literal["formula", "record"] = "formula"
        if rollout.group_size > len(self.group):
            self.notes["rewards"].append(
                f"Only {len(self.group)} of the group's {rollout.group_size} rollouts are stored."
            )
        if parameters.baseline == "critic" and rollout.values is None:
            notes.append("No critic's values are stored.")

        self.recorded = self._own("advantages")
        if rollout.advantage is not None and parameters.uses_group:  # then every token has the same
            self.recorded[np.isnan(self.recorded)] = rollout.advantage
        known = self.mask & ~np.isnan(self.recorded)
        if recorded and known.any():
            if parameters.needs_batch:
                notes.append("This step needs the whole batch, so A is the advantage that the trainer recorded.")
            elif not np.allclose(self.recorded[known], self.advantage[known], _AGREEMENT, _AGREEMENT):
                notes.append(
                    "The formula does not give the advantage that the trainer recorded, so A is the recorded one."
                )
            else:
                notes.append("This agrees with the advantage that the trainer recorded.")
                return
            self.advantage, self.advantage_from = np.where(self.mask, self.recorded, 0), "record"
        elif parameters.needs_batch:
            notes.append(
                f"The mean and the spread are over these {len(self.group)} rollouts alone. A trainer takes them over "
                "its whole batch, which changes the advantage's size, and can change its sign."
            )
            if parameters.whiten == "tokens" and not all(each.length or each.token_count for each in self.group):
                notes.append("A rollout of unknown length counts as one token.")

    def _policy(self, ratio: float | None) -> None:
        rollout, parameters = self.rollout, self.parameters
        before = next((name for name in ("old_logprobs", "logprobs") if getattr(rollout, name) is not None), None)
        if before is None and rollout.rollout_logprobs is not None:
            self.notes["objective"].append(
                "The sampler's log-probabilities stand in for the trainer's, which are not stored."
            )
        self.old_logprob = self._own(before or "rollout_logprobs")
        self.ratio_from: Literal["record", "assumption", "caller"]
        if ratio is None and rollout.logprobs is not None and rollout.old_logprobs is not None:
            self.ratio_from, self.log_ratio = "record", self._own("logprobs") - self.old_logprob
        else:
            self.ratio_from = "assumption" if ratio is None else "caller"
            self.log_ratio = np.full(self.mask.shape, np.log(ratio or 1))
            self.notes["ratio" if parameters.loss == "clip" else "policy"].append(
                "No log-probabilities from after the update are stored, so the ratio is taken as 1."
                if ratio is None
                else f"The ratio is set to {ratio:g} for every token, and log π follows from it. It was not measured."
            )
        self.logprob = self.old_logprob + self.log_ratio
        self.ratio = losses.ratios(self.log_ratio, self.mask, parameters)
        self.surrogate = losses.surrogate(self.advantage, self.ratio, self.logprob, parameters)

    def _objective(self) -> None:
        parameters = self.parameters
        self.reference = self._own("ref_logprobs")
        self.kl = losses.kl(self.logprob - self.reference, parameters.kl_estimator, parameters.kl_limit)
        self.has_reference = not np.isnan(self.kl).all()
        self.kl_in_loss = self.has_reference and parameters.kl_coef > 0
        self.objective = self.surrogate.objective
        if self.kl_in_loss:
            correction = np.exp(self.log_ratio) if parameters.kl_times_ratio else 1
            self.objective = self.objective - parameters.kl_coef * self.kl * correction
        elif parameters.kl_coef:
            self.notes["objective"].append("The KL term is left out: the log-probabilities for it are not stored.")
        else:
            self.notes["kl"].append("This is only shown: the loss has no KL term.")
        if self.rollout.cut or self.rollout.redacted:
            self.notes["aggregate"].append("Whatever needs a token that was cut or redacted is unknown.")
