"""Starts stock verl on the toy task, in an interpreter that has verl.

Hydra, Ray, the trainers, TransferQueue, FSDP2 and the losses are real. The device and the inference engine are the
stand-ins of this folder.
"""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ACTOR, MODEL, REF, ROLLOUT = (f"actor_rollout_ref.{part}" for part in ("actor", "model", "ref", "rollout"))
SECONDS = 900

SETTINGS = f"""
    data.train_files={{toy}}/train.parquet data.val_files={{toy}}/val.parquet data.train_batch_size=8
    data.max_prompt_length=8 data.max_response_length=8 data.dataloader_num_workers=0 algorithm.adv_estimator=grpo
    {MODEL}.path={{toy}}/model {MODEL}.use_remove_padding=False {MODEL}.enable_gradient_checkpointing=False
    {MODEL}.use_fused_kernels=False +{MODEL}.override_config.attn_implementation=sdpa
    {ACTOR}.strategy=fsdp2 {ACTOR}.optim.lr=3e-3 {ACTOR}.use_kl_loss=True
    {ACTOR}.ppo_mini_batch_size=8 {ACTOR}.ppo_micro_batch_size_per_gpu=32
    {REF}.strategy=fsdp2 {REF}.log_prob_micro_batch_size_per_gpu=32
    {ROLLOUT}.name=cpuhf {ROLLOUT}.n=8 {ROLLOUT}.tensor_model_parallel_size=1 {ROLLOUT}.agent.num_workers=1
    {ROLLOUT}.calculate_log_probs=True {ROLLOUT}.log_prob_micro_batch_size_per_gpu=32
    reward.num_workers=1 reward.custom_reward_function.path={{here}}/toy.py
    ++transfer_queue.backend.SimpleStorage.num_data_storage_units=1
    trainer.device=cpu trainer.n_gpus_per_node=1 trainer.nnodes=1 trainer.total_training_steps=5 trainer.test_freq=5
    trainer.save_freq=-1 trainer.resume_mode=disable trainer.project_name=toy trainer.logger=[console,file,rlmonitor]
"""
OWN_CLUSTER = """
    num_cpus=48 num_gpus=4 include_dashboard=False object_store_memory=500000000
    _system_config.enable_worker_prestart=False _system_config.prestart_worker_first_driver=False
"""
BY_FILE = f"{ROLLOUT}.checkpoint_engine.backend=cpufile {ROLLOUT}.checkpoint_engine.custom_backend_module=cpu_rollout"
TRAINERS = {
    "sync": "",
    "legacy": "++trainer.use_v1=False",
    "colocate_async": "trainer.v1.trainer_mode=colocate_async trainer.n_gpus_per_node=2",
    "separate_async": f"""
        trainer.v1.trainer_mode=separate_async trainer.v1.separate_async.parameter_sync_step=2
        {ACTOR}.ppo_mini_batch_size=4 {ROLLOUT}.nnodes=1 {ROLLOUT}.n_gpus_per_node=1 {BY_FILE}
    """,
    "fully_async": f"""
        data.train_batch_size=0 actor_rollout_ref.hybrid_engine=False trainer.total_training_steps=null
        rollout.n_gpus_per_node=1 rollout.total_rollout_steps=64
        async_training.trigger_parameter_sync_step=2 async_training.staleness_threshold=0.5 {BY_FILE}
    """,
    "ppo": f"""
        algorithm.adv_estimator=gae algorithm.use_kl_in_reward=True {ACTOR}.entropy_coeff=0.001
        critic.strategy=fsdp2 critic.ppo_micro_batch_size_per_gpu=32 critic.model.path={{toy}}/model
        critic.model.use_remove_padding=False +critic.model.override_config.attn_implementation=sdpa
    """,
}
MAIN = {"fully_async": "verl.experimental.fully_async_policy.fully_async_main"}


@dataclass
class Job:
    process: subprocess.Popen
    directory: Path

    @property
    def log(self):
        return (self.directory / "log.txt").read_text(errors="replace")

    def wait(self, expected=0):
        assert self.process.wait(SECONDS) == expected, self.log[-8000:]

    def logged_by_verl(self):
        """What verl's file logger wrote: for each key, the last value of each step. NaN is None there."""
        series = {}
        for line in (self.directory / "metrics.jsonl").read_text().splitlines():
            row = json.loads(line)
            for key, value in row["data"].items():
                series.setdefault(key, {})[row["step"]] = value
        return series


def environment(directory):
    """What every process of a verl job needs here."""
    return {
        "CPU_VERL_OUT": str(directory),
        "PYTHONPATH": str(HERE),
        "VERL_USE_EXTERNAL_MODULES": "cpu_verl",
        "VERL_FILE_LOGGER_PATH": str(directory / "metrics.jsonl"),
        "GLOO_SOCKET_IFNAME": "lo",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
        "PYTHONUNBUFFERED": "1",
        "RAY_DEDUP_LOGS": "0",
        "TORCHDYNAMO_DISABLE": "1",
        "TQ_NUM_THREADS": "1",
    }


@contextmanager
def started(command, directory, **variables):
    """Runs a command in `directory`. Afterwards none of its processes is left."""
    # Ray's socket paths must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as ray_files, (directory / "log.txt").open("w") as log:
        variables = {**os.environ, **environment(directory), "RAY_TMPDIR": ray_files, **variables}
        process = subprocess.Popen(
            command, cwd=directory, env=variables, stdout=log, stderr=log, start_new_session=True
        )
        try:
            yield Job(process, directory)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def training(python, toy, directory, trainer, *overrides, **variables):
    """The run is `toy/TRAINER`. It starts its own Ray cluster unless `variables` has RAY_ADDRESS."""
    cluster = [] if "RAY_ADDRESS" in variables else [f"++ray_kwargs.ray_init.{each}" for each in OWN_CLUSTER.split()]
    settings = [each.format(toy=toy, here=HERE) for each in f"{SETTINGS} {TRAINERS[trainer]}".split()]
    command = [python, "-m", MAIN.get(trainer, "verl.trainer.main_ppo"), *settings, *cluster]
    return started([*command, f"trainer.experiment_name={trainer}", *overrides], directory, **variables)
