import argparse
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from rlmonitor.client.config import plain_config

SECRET = "s3cr3tvalue123456789012345"


@pytest.mark.parametrize(
    "config",
    [
        {"hf_token": SECRET},
        {"ray_kwargs": {"runtime_env": {"env_vars": {"WANDB_API_KEY": SECRET}}}},
        {"OPENAI_KEY": SECRET},
        {"judge": {"apiKey": SECRET}},
        {"aws_secret_access_key": SECRET},
        {"headers": {"X-Anything": SECRET}},
        {"database": f"postgres://me:{SECRET}@host/db"},
        {"endpoint": f"https://host/v1?x=1&token={SECRET}"},
        {"command": f"serve --api-key {SECRET} --port 1"},
        {"arguments": ["--password", SECRET]},
        {"note": f"hf_{SECRET}"},
        {"tools": [{"auth": f"Bearer {SECRET}"}]},
    ],
)
def test_secrets_are_taken_out(config):
    assert SECRET not in json.dumps(plain_config(config, "the-servers-token"))


def test_what_only_sounds_like_a_secret_stays():
    config = {
        "max_tokens": 8,
        "ppo_max_token_len_per_gpu": 16384,
        "eos_token": "<|im_end|>",
        "tokenizer": "gpt2",
        "prompt_key": "prompt",
        "loss_agg_mode": "token-mean",
        "hf_token": None,
        "task": "Basic trigonometry",
    }
    assert plain_config(config, "token") == config


def test_objects_become_plain_data():
    @dataclasses.dataclass
    class Optimiser:
        rate: float = np.float32(0.5)
        betas: tuple = (0.9, float("inf"))

    looped = {}
    looped["self"] = looped
    plain = plain_config(argparse.Namespace(optimiser=Optimiser(), path=Path("a"), looped=looped), "")
    assert plain["optimiser"] == {"rate": 0.5, "betas": [0.9, "inf"]}
    assert plain["path"] == "a"
    assert '"..."' in json.dumps(plain["looped"])
