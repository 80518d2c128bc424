"""The hook for TRL's trainers."""

from rlmonitor.client import guard


def attach(trainer: object, project: str | None = None, name: str | None = None, *, url: str | None = None) -> None:
    """Starts a run that follows `trainer`, and ends it when `trainer.train()` returns or raises.

    The run is named after the trainer's `project` and `run_name` or `output_dir`, unless names are given. If this
    process has called `init`, that run is used instead, and left open.
    """
    try:
        from rlmonitor.hooks.trl.follower import follow

        follow(trainer, project, name, url)
    except Exception as error:
        guard.contain(error, "attach", records=0)
