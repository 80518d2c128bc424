"""`python trl_job.py DIR NAME` trains the toy task with TRL's GRPO. NAME is healthy, collapse or crash."""

import os
import sys

import toy
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

import rlmonitor

STEPS, SPIKE_STEP, CRASH_STEP = 320, 280, 3
ON_GPU = "CPU_VERL_ON_GPU" in os.environ
directory, name = sys.argv[1:]


def reward(completions, digit, trainer_state, **_):
    if name == "crash" and trainer_state.global_step == CRASH_STEP:
        raise ValueError("the reward function broke on request")
    return [toy.score(text, wanted)["score"] for text, wanted in zip(completions, digit, strict=True)]


class Spike(TrainerCallback):
    def on_step_begin(self, args, state, control, optimizer, **_):
        if name == "collapse" and state.global_step >= SPIKE_STEP:
            for group in optimizer.param_groups:
                group["lr"] = 0.1


def prompts(count):
    return Dataset.from_list([{"prompt": f"{index % 10}=", "digit": str(index % 10)} for index in range(count)])


toy.write_model(f"{directory}/model")
config = GRPOConfig(
    output_dir=f"{directory}/{name}",
    use_cpu=not ON_GPU,
    bf16=ON_GPU,
    gradient_checkpointing=False,
    learning_rate=0.002,
    lr_scheduler_type="constant",
    per_device_train_batch_size=64,
    num_generations=8,
    max_completion_length=8,
    max_steps=STEPS,
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=160,
    save_steps=STEPS,
    disable_tqdm=True,
    report_to="none",
    hub_token="hf_0123456789abcdefghij",
)
trainer = GRPOTrainer(
    model=f"{directory}/model",
    reward_funcs=reward,
    args=config,
    train_dataset=prompts(4000),
    eval_dataset=prompts(2),
    callbacks=[Spike()],
)
rlmonitor.attach(trainer)
rlmonitor.attach(trainer)  # as a notebook's cell that is run again
try:
    trainer.train()
except ValueError:
    print("the script handled the error, and exits with 0")
else:
    trainer.evaluate()  # after the run has ended
    trainer.state.save_to_json(f"{directory}/state.json")
