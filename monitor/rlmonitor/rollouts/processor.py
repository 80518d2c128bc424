"""The rollout pipeline, split between the training thread and a background thread."""

from rlmonitor.pipeline import Pipeline, import_plugins
from rlmonitor.pipeline.registry import Step, build_step
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.packing import pack_step
from rlmonitor.rollouts.steps import Decode, Redact, Sample, Statistics, Truncate
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import RolloutStep
from rlmonitor.settings.rollouts import RolloutSettings


def rollout_pipeline(settings: RolloutSettings | None = None) -> Pipeline[RolloutBatch]:
    settings = settings or RolloutSettings()
    import_plugins(settings.plugins)
    if settings.pipeline:
        return _with_redaction(Pipeline.load(settings.pipeline), settings)
    steps: list[Step] = [
        Sample(keep=settings.keep, groups=settings.groups, tokens=settings.step_bytes // 8),
        Statistics(success_reward=settings.success_reward),
        Decode(tokenizer=settings.tokenizer),
        *map(build_step, settings.steps),
        _redact(settings),
        Truncate(
            max_tokens=settings.max_tokens,
            max_chars=settings.max_chars,
            step_bytes=None if settings.keep == "all" else settings.step_bytes,
        ),
    ]
    return Pipeline(steps, name="rollouts", seed=0)


def _redact(settings: RolloutSettings) -> Redact:
    return Redact(patterns=list(settings.redact), secrets=settings.redact_secrets)


def _with_redaction(pipeline: Pipeline[RolloutBatch], settings: RolloutSettings) -> Pipeline[RolloutBatch]:
    """Someone else's pipeline must not switch off this user's redaction."""
    wanted = _redact(settings)
    if (wanted.secrets or wanted.patterns) and wanted not in pipeline.steps[-2:]:
        pipeline.insert(len(pipeline) - bool(pipeline and isinstance(pipeline[-1], Truncate)), wanted)
    return pipeline


class RolloutProcessor:
    """Where either method raises, nothing of the batch may be sent: drop it, and count `batch.total` rollouts."""

    def __init__(self, pipeline: Pipeline[RolloutBatch]) -> None:
        samples = [index for index, step in enumerate(pipeline.steps) if isinstance(step, Sample)]
        if not samples:
            raise BadInput(f"the pipeline `{pipeline.name}` needs the step `sample`, which copies the rollouts")
        self._near, self._far = pipeline[: samples[0] + 1], pipeline[samples[0] + 1 :]

    def capture(self, batch: RolloutBatch) -> RolloutBatch:
        """For the training thread. The result shares nothing with the trainer's batch, which can then be freed."""
        return self._near(batch)

    def process(self, captured: RolloutBatch) -> list[RolloutStep]:
        """For any other thread."""
        return pack_step(self._far(captured))
