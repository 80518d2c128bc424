"""Runs with rollouts, for the tests of their pages."""

import os
import subprocess
import sys
from urllib.parse import urlencode

import numpy as np

from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.rollouts.packing import pack_rollout
from rlmonitor.schema.rollouts import RolloutStep
from tests.support.made_runs import MadeRun
from tests.web import arithmetic_job

MARKUP = "</script><img src=x onerror=alert(1)><math><mi>x</mi></math><!--"
PEARS = "pears/grpo"


def train_pears(server, home):
    """A real process, whose rollouts go through the pipeline. It trains once on each server."""
    if not server.run(PEARS):
        environment = {**os.environ, **server.job_environment, "RLMONITOR_HOME": str(home)}
        subprocess.run([sys.executable, arithmetic_job.__file__], env=environment, check=True, timeout=300)
    server.wait_for_state(PEARS, "finished")
    return PEARS


def send_rollouts(run, rollouts):
    """One step, kept whole. The ids count from 1."""
    stored = [pack_rollout(to_rollout(each)) for each in rollouts]
    run.send(rollouts=[RolloutStep(step=1, total=len(stored), rollouts=stored)])


def store(server, name, rollouts, config=None):
    run = MadeRun(server, name, config=config)
    send_rollouts(run, rollouts)
    run.end()
    return name


def hostile_group():
    """Markup wherever a rollout has text, and objects where text is usual."""
    attributes = {"onclick": "alert(1)", "id": "injected"}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": MARKUP}, attributes]},
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "search", "arguments": MARKUP}}, None]},
        {"role": "tool", "tool_call_id": "c1", "content": MARKUP},
        {"role": attributes, "name": attributes, "content": attributes, "tool_calls": attributes},
    ]
    tokens = [MARKUP, " 🍐", "", "\t", "a  b", "\n", "\u202eevil", " given"]
    labels = dict.fromkeys(("prompt", "group", "task_id", "data_source", "finish_reason"), MARKUP)
    return [
        {
            **labels,
            "response": "".join(tokens),
            "reward": reward,
            "rewards": {MARKUP: reward, "__proto__": 0},
            "metrics": {MARKUP: float("nan")},
            "info": {MARKUP: MARKUP, "object": attributes},
            "messages": messages,
            "tokens": tokens,
            "action_mask": [True] * 7 + [False],
            "old_logprobs": [-0.5] * 8,
        }
        for reward in (1, 0)
    ]


def long_group(tokens, size=2):
    random = np.random.default_rng(0)
    words = [" the", " sum", " of", " 12", "3", " pears", " is", " so", ",", ".", " we", " count", " them"] * 4 + ["\n"]
    return [
        {
            "prompt": "Think at length.",
            "group": 0,
            "reward": member % 2,
            "tokens": (texts := [*random.choice(words, tokens - 1).tolist(), " END"]),
            "response": "".join(texts),
            "old_logprobs": (logprobs := -(random.exponential(0.7, tokens) ** 2)),
            "rollout_logprobs": logprobs * 0.95,
            "ref_logprobs": logprobs * 1.2,
        }
        for member in range(size)
    ]


def visit(page, site, path, **query):
    page.goto(f"{site.url}/{path}?{urlencode(query)}")


def result_of(page, term):
    """The number at the end of the line of the formula cards that gives a term."""
    return page.locator(f"[data-gives='{term}'] .numbers math > :last-child")
