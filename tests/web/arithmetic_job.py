"""A training script with made-up answers to word problems. Its reward collapses after step 100."""

import re

import numpy as np

import rlmonitor

STEPS, COLLAPSE = 120, 100
CONFIG = {
    "algorithm": {"adv_estimator": "grpo"},
    "actor_rollout_ref": {"actor": {"use_kl_loss": True, "kl_loss_coef": 0.01}},
}
random = np.random.default_rng(0)


def answer(task, skill, broken):
    """The prompt, the response, and the components of its reward."""
    crates, each, sold = 3 + task, 12 + 2 * task, 5 + 3 * task
    prompt = f"A farm packs {crates} crates of {each} pears, and sells {sold} of the pears. How many are left?"
    if broken:
        return prompt, "Wait, let me check again. " * random.integers(8, 14), {"correct": 0, "format": 0, "brief": 0}
    right, boxed, brief = random.random(3) < (skill, 0.8, 0.4)
    packed = crates * each + (0 if right else int(random.integers(1, 9)))
    working = f"First count the pears:\n\t{crates} × {each} = {packed}\nThen take away those that were sold:\n"
    working += f"\t{packed} − {sold} = {packed - sold}\n\n"
    if not brief:
        working += f"To check, add them back: {packed - sold} + {sold} = {packed}, which is what the farm packed. "
        working += "Each crate holds the same number, so multiplying is right, and no pear is counted twice.\n\n"
    ending = f"So \\boxed{{{packed - sold}}} pears are left." if boxed else f"That leaves {packed - sold}."
    return prompt, working + ending, {"correct": float(right), "format": 0.5 * boxed, "brief": 0.5 * brief}


def group_of(task, step):
    answers = [answer(task, 0.9 - 0.6 * np.exp(-step / 30), step > COLLAPSE) for _ in range(6)]
    rewards = np.array([sum(components.values()) for *_, components in answers])
    advantages = (rewards - rewards.mean()) / (rewards.std(ddof=1) + 1e-6)
    for (prompt, response, components), reward, advantage in zip(answers, rewards, advantages, strict=True):
        tokens = re.findall(r" ?[A-Za-z]{1,7}| ?\S|\s", response)
        logprobs = -(random.exponential(0.7, len(tokens)) ** 2)
        yield rlmonitor.Rollout(
            prompt=prompt,
            response=response,
            reward=reward,
            rewards=components,
            advantage=advantage,
            group=task,
            task_id=f"pears-{task}",
            data_source="easy" if task < 4 else "hard",
            model_version=step - 1,
            finish_reason="length" if step > COLLAPSE else "stop",
            metrics={"judge_seconds": 0.25},
            info={"expected": (3 + task) * (12 + 2 * task) - 5 - 3 * task},
            tokens=tokens,
            old_logprobs=logprobs,
            rollout_logprobs=logprobs * random.uniform(0.9, 1.1, len(tokens)),
            ref_logprobs=logprobs * random.uniform(0.6, 1.8, len(tokens)),
        )


def train():
    rlmonitor.init("pears", "grpo", config=CONFIG, total_steps=STEPS)
    for step in range(1, STEPS + 1):
        batch = [rollout for task in range(12) for rollout in group_of(task, step)]
        broken = step > COLLAPSE
        scalars = {
            "critic/score/mean": np.mean([each.reward for each in batch]),
            "actor/entropy": 0.4 + 0.5 * np.exp(-step / 40) + broken + random.normal(0, 0.01),
            "actor/kl_loss": step / 2000 + 0.1 * broken + random.normal(0, 0.002),
            "actor/grad_norm": (0.3 + broken) * random.lognormal(0, 0.15),
        }
        rlmonitor.log(scalars, step)
        if step % 4 == 0 or 98 < step < 106:
            rlmonitor.log_rollouts(batch, step)
    rlmonitor.finish()


if __name__ == "__main__":
    train()
