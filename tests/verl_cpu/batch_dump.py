"""Writes each training batch as verl itself measures it, to compare stored rollouts with."""

import json
import os
from pathlib import Path

from wrapt import when_imported, wrap_function_wrapper


@when_imported("verl.trainer.ppo.metric_utils")
def dump_batches(module):
    wrap_function_wrapper(module, "compute_data_metrics", dump)


def dump(original, _, args, kwargs):
    tensors = kwargs["batch"].batch
    rows = [
        {
            "token_ids": tensors["responses"][row][mask].tolist(),
            "advantages": tensors["advantages"][row][mask].tolist(),
            "reward": tensors["token_level_scores"][row].sum().item(),
        }
        for row, mask in enumerate(tensors["response_mask"].bool())
    ]
    with Path(os.environ["CPU_VERL_OUT"], "batches.jsonl").open("a") as file:
        print(json.dumps(rows), file=file)
    return original(*args, **kwargs)
