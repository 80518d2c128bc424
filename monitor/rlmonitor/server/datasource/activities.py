"""What a phase is doing, judged by its name. A dashboard's colours are fixed, and phase names are not."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Activity:
    title: str
    colour: str
    pattern: str  # found at the start of any word of the name


IDLE = 0
# A phase's code is the position, from 1, of the first that matches.
ACTIVITIES = (
    Activity("waiting", "#8e8e8e", "wait|barrier"),
    Activity("start-up", "#5f7f8f", "startup|init|load"),
    Activity("weight sync", "yellow", "weight|sync|switch|wake|sleep"),
    Activity("checkpoint", "dark-purple", "checkpoint|save|dump"),
    Activity("validation", "super-light-purple", "valid|test|eval"),
    Activity("generation", "blue", "gen|rollout|sampl"),
    Activity("reward", "orange", "reward|score|judge|adv"),
    Activity("tools", "super-light-orange", "tool|env|sandbox"),
    Activity("forward pass", "super-light-green", "log_?p|ref|values|infer|forward"),
    Activity("step", "super-light-blue", "^(train_|training_)?step$"),
    Activity("update", "dark-green", "update|train|backward|optim"),
    Activity("other", "#b5835a", ""),
)


def code_of(phase: str) -> int:
    name = phase.lower()
    return next(code for code, each in enumerate(ACTIVITIES, 1) if re.search(f"(?<![a-z])(?:{each.pattern})", name))
