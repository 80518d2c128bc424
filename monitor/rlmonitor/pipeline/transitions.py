"""A control loop's transitions, as items of a pipeline."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import rlmonitor
from rlmonitor.pipeline.registry import register_step


class Transition(NamedTuple):
    """With a vector of environments, `reward`, `done` and `truncated` are arrays."""

    observation: Any = None
    action: Any = None
    reward: Any = 0.0
    done: Any = False
    truncated: Any = False
    info: Mapping[str, Any] | None = None
    extra: Mapping[str, Any] | None = None


@register_step("episode_statistics")
class EpisodeStatistics:
    """Logs `PREFIX/return` and `PREFIX/length` as each episode ends. The step is the episode's number, from 1."""

    _returns: NDArray[np.float64]
    _lengths: NDArray[np.int64]

    def __init__(self, prefix: str = "episode") -> None:
        self.prefix = prefix
        self.episodes = 0
        self.reset()

    def __call__(self, transition: Transition) -> Transition:
        rewards = np.asarray(transition.reward, dtype=np.float64).reshape(-1)
        self._returns = self._returns + rewards
        self._lengths = self._lengths + np.ones(len(rewards), dtype=np.int64)
        for env in np.flatnonzero(np.logical_or(transition.done, transition.truncated)):
            self.episodes += 1
            figures = {"return": float(self._returns[env]), "length": float(self._lengths[env])}
            rlmonitor.log({f"{self.prefix}/{name}": value for name, value in figures.items()}, step=self.episodes)
            self._returns[env] = self._lengths[env] = 0
        return transition

    def reset(self) -> None:
        """Forgets the unfinished episodes, and keeps counting."""
        self._returns = np.zeros(1)
        self._lengths = np.zeros(1, dtype=np.int64)

    def get_config(self) -> dict[str, Any]:
        return {"prefix": self.prefix}

    def state_dict(self) -> dict[str, Any]:
        return {"episodes": self.episodes, "returns": self._returns, "lengths": self._lengths}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.episodes = int(state["episodes"])
        self._returns, self._lengths = np.array(state["returns"]), np.array(state["lengths"])
