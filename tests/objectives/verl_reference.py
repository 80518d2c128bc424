"""Runs in verl's environment: writes random batches, and what verl's own functions make of them, as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from verl.trainer.ppo import core_algos as verl
from verl.workers.config import ActorConfig

MODES = ["token-mean", "token-sum", "seq-mean-token-sum", "seq-mean-token-mean", "seq-mean-token-sum-norm"]


class Config(dict):
    __getattr__ = dict.__getitem__


def case(seed):
    random = np.random.default_rng(seed)
    group = random.permutation(np.repeat(np.arange(5), [1, 2, 4, 5, 3]))
    count, width = len(group), 24
    lengths = random.integers(1, width + 1, count)
    valid = np.arange(width) < lengths[:, None]
    mask = valid & (random.random((count, width)) > 0.2)  # tool output, sometimes on the last token
    mask[:, 0] = True
    components = np.where(group[:, None] == 4, 1, random.integers(0, 9, (count, 3)) / 4)
    old = -random.exponential(1, (count, width))
    inputs = {
        "group": group,
        "lengths": lengths,
        "mask": mask,
        "components": components,
        "values": random.normal(size=(count, width)),
        "old": old,
        "new": old + random.normal(size=(count, width)) * [0.001, 0.3, 1.0][seed % 3],
        "ref": old + random.normal(size=(count, width)) * 2,
        "advantages": random.normal(size=(count, width)),
    }
    tensors = Config({name: torch.tensor(array, dtype=torch.float32) for name, array in inputs.items()})
    results = {"advantages": advantages(tensors, group, valid), "losses": losses(tensors)}
    results["kl"] = {
        name: verl.kl_penalty(tensors.new, tensors.ref, name).tolist() for name in ("k1", "k2", "k3", "abs")
    }
    return {"inputs": {name: array.tolist() for name, array in inputs.items()}, **results}


def advantages(given, group, valid):
    scores = torch.zeros_like(given.old)
    scores[torch.arange(len(group)), given.lengths.long() - 1] = given.components.sum(dim=1)
    config = Config(gamma=0.97, gdpo_reward_keys=["a", "b", "c"], gdpo_reward_weights=[1, 0.5, 2])
    results = {}
    for suffix, rewards in {"": scores, "+kl": scores - 0.05 * (given.old - given.ref) * given.mask}.items():
        common = {"token_level_rewards": rewards, "response_mask": given.mask}
        outcomes = {
            "grpo": verl.compute_grpo_outcome_advantage(**common, index=group),
            "dr_grpo": verl.compute_grpo_outcome_advantage(**common, index=group, norm_adv_by_std_in_grpo=False),
            "rloo": verl.compute_rloo_outcome_advantage(**common, index=group),
            "gae": verl.compute_gae_advantage_return(**common, values=given["values"], gamma=0.97, lam=0.9),
            "reinforce_plus_plus": verl.compute_reinforce_plus_plus_outcome_advantage(**common, config=config),
            "reinforce_plus_plus_baseline": verl.compute_reinforce_plus_plus_baseline_outcome_advantage(
                **common, index=group
            ),
            "gdpo": verl.compute_gdpo_outcome_advantage(
                **common,
                index=group,
                config=config,
                non_tensor_batch=dict(zip("abc", given.components.T.numpy(), strict=True)),
                batch={"prompts": torch.zeros(len(group), 0), "attention_mask": torch.tensor(valid).long()},
            ),
        }
        results |= {name + suffix: (outcome[0] * given.mask).tolist() for name, outcome in outcomes.items()}
    return results


def losses(given):
    clips = {"clip_ratio_low": 0.1, "clip_ratio_high": 0.28, "clip_ratio_c": 2.5}
    config = ActorConfig(strategy="fsdp", rollout_n=1, use_dynamic_bsz=True, **clips)
    functions = {
        "vanilla": verl.compute_policy_loss_vanilla,
        "gspo": verl.compute_policy_loss_gspo,
        "gpg": verl.compute_policy_loss_reinforce,
    }
    return {
        f"{name} {mode}": function(given.old, given.new, given.advantages, given.mask, mode, config)[0].item()
        for name, function in functions.items()
        for mode in MODES
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps([case(seed) for seed in range(12)]))
