"""Lets stock verl train on the CPU. verl loads this through VERL_USE_EXTERNAL_MODULES.

With CPU_VERL_ON_GPU set, only the inference engine is replaced.

Faults on request:
  CPU_VERL_SPIKE=N:RATE     the learning rate is RATE after N optimizer steps
  CPU_VERL_CRASH=N          the actor's rank raises after N optimizer steps
  CPU_VERL_HANG_REQUEST=N   a replica never answers its Nth request
"""

import importlib
import math
import os

import batch_dump  # noqa: F401
import cpu_device
import torch
import verl
from wrapt import when_imported, wrap_function_wrapper

if verl.__version__.startswith(("0.7", "0.8")):
    cpu_device.replace_device_functions()
    when_imported("verl.utils.attention_utils")(cpu_device.pad_without_flash_attention)
elif "CPU_VERL_ON_GPU" not in os.environ:
    cpu_device.register_platform()
cpu_device.accept_doubled_backend()


@when_imported("verl.workers.engine.fsdp.transformer_impl")
def register_fsdp_engines(module):
    policy = module.CPUOffloadPolicy
    module.CPUOffloadPolicy = lambda pin_memory=False: policy(pin_memory=False)
    module.EngineRegistry.register("language_model", "fsdp2", device="cpu")(module.FSDPEngineWithLMHead)
    module.EngineRegistry.register("value_model", "fsdp2", device="cpu")(module.FSDPEngineWithValueHead)
    if {"CPU_VERL_SPIKE", "CPU_VERL_CRASH"} & os.environ.keys():
        module.FSDPEngine._build_lr_scheduler = faulty_schedule


def faulty_schedule(engine, optimizer):
    spike_step, rate = map(float, os.environ.get("CPU_VERL_SPIKE", "inf:0").split(":"))

    def factor(step):
        if step >= float(os.environ.get("CPU_VERL_CRASH", math.inf)):
            raise RuntimeError("the optimizer broke on request")
        return rate / engine.optimizer_config.lr if step >= spike_step else 1

    return torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


@when_imported("verl.workers.rollout.base")
def register_adapter(module):
    module._ROLLOUT_REGISTRY["cpuhf", "async"] = "cpu_rollout.Adapter"


@when_imported("verl.workers.rollout.replica")
def register_replica(module):
    module.RolloutReplicaRegistry.register("cpuhf", lambda: importlib.import_module("cpu_rollout").Replica)


@when_imported("verl.trainer.ppo.v1.replay_buffer")
def poll_often(module):
    """verl sleeps 2 s between looks at the buffer."""
    wrap_function_wrapper(
        module, "ReplayBuffer.__init__", lambda init, _, args, kwargs: init(*args, **kwargs | {"poll_interval": 0.05})
    )


@when_imported("verl.utils.model")
def load_critic_without_flash_attention(module):
    def load(local_path, torch_dtype, model_config, trust_remote_code):
        from transformers import AutoModelForTokenClassification as Critic

        return Critic.from_pretrained(local_path, dtype=torch_dtype, config=model_config, attn_implementation="sdpa")

    module.load_valuehead_model = load
