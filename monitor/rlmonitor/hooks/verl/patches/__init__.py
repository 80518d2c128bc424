"""One module a topic. Each lists its patches in `PATCHES`, and is found without being registered."""

V1_TRAINER = "verl.trainer.ppo.v1.trainer_base:PPOTrainer"
LEGACY_TRAINER = "verl.trainer.ppo.ray_trainer:RayPPOTrainer"
