"""Learns CartPole with REINFORCE, and logs each episode through a pipeline.

pip install gymnasium
rlmonitor up --detach
python examples/cartpole.py [EPISODES]
"""

import sys

import gymnasium
import numpy as np

import rlmonitor
from rlmonitor.pipeline import EpisodeStatistics, Pipeline, Transition, register_step


@register_step("scale_observation")
def scale_observation(transition, scale=(2.4, 2.0, 0.2, 2.0)):
    return transition._replace(observation=np.asarray(transition.observation) / scale)


def play(env, pipeline, weights, random):
    """One episode: the reward and the gradient of the action's log-probability, at each step."""
    observation, _ = env.reset(seed=int(random.integers(1 << 31)))
    pipeline.reset()
    transition = pipeline[:1](Transition(observation))  # the first observation is scaled, but is not a step
    rewards, gradients = [], []
    while not (transition.done or transition.truncated):
        right = 1 / (1 + np.exp(-weights @ transition.observation))
        action = int(random.random() < right)
        gradients.append((action - right) * transition.observation)
        observation, reward, done, truncated, info = env.step(action)
        transition = pipeline(Transition(observation, action, reward, done, truncated, info))
        rewards.append(transition.reward)
    return np.array(rewards), np.array(gradients)


def train(episodes):
    env = gymnasium.make("CartPole-v1")
    pipeline = Pipeline([scale_observation, EpisodeStatistics()], name="cartpole")
    random, weights, totals = np.random.default_rng(0), np.zeros(4), []
    for _ in range(episodes):
        rewards, gradients = play(env, pipeline, weights, random)
        discounts = 0.99 ** np.arange(len(rewards))
        returns = (rewards * discounts)[::-1].cumsum()[::-1] / discounts
        weights += 0.1 * (returns - returns.mean()) / (returns.std() + 1e-8) @ gradients
        totals.append(rewards.sum())
    return totals


if __name__ == "__main__":
    rlmonitor.init("examples", "cartpole")
    totals = train(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    print(
        f"mean return: {np.mean(totals[:20]):.0f} in the first 20 episodes, {np.mean(totals[-20:]):.0f} in the last 20"
    )
    rlmonitor.finish()
