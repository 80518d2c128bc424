"""`rlmonitor pipeline`: runs a file's rollouts through the pipeline, here, and sends nothing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlmonitor.schema.errors import BadInput

if TYPE_CHECKING:
    from rlmonitor.pipeline import Pipeline
    from rlmonitor.rollouts.batch import RolloutBatch

command = typer.Typer(help="Debug the rollout pipeline.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="Rollouts, in any form that `import` reads.")]
Saved = Annotated[
    str | None,
    typer.Option("--pipeline", help="A YAML file, a saved folder or hf://OWNER/NAME. Default: the settings."),
]
Plugins = Annotated[list[str] | None, typer.Option("--plugin", help="A module or .py file that registers steps.")]
Step = Annotated[int | None, typer.Option(help="The training step to use. Default: the file's first.")]
Vocabulary = Annotated[str | None, typer.Option(help="A tokenizer.json, its folder, or a Hub repository.")]


@command.command()
def trace(
    file: File, pipeline: Saved = None, plugin: Plugins = None, step: Step = None, tokenizer: Vocabulary = None
) -> None:
    """Show what each step does to one batch. Exits 1 if a step fails."""
    import traceback

    from rlmonitor.pipeline import StepFailed
    from rlmonitor.rollouts.changes import describe_changes, summary

    steps, batch = _load(file, pipeline, plugin, step, tokenizer)
    results = steps.step_through(batch)
    before = next(results)
    print(f"{steps.name!r} on step {batch.step}: {batch.total} rollouts")
    try:
        for index, (name, after) in enumerate(zip(steps.step_names, results, strict=True)):
            print(f"{index} {name}: {summary(after)}")
            for line in describe_changes(before, after):
                print(f"    {line}")
            before = after
    except StepFailed as failure:
        if failure.__cause__:
            traceback.print_exception(failure.__cause__)
        print(f"{failure}. In a run, this batch would be dropped and counted.", file=sys.stderr)
        raise typer.Exit(1) from None


@command.command()
def profile(
    file: File,
    pipeline: Saved = None,
    plugin: Plugins = None,
    step: Step = None,
    tokenizer: Vocabulary = None,
    runs: Annotated[int, typer.Option(min=1, help="Times to run each step.")] = 10,
) -> None:
    """Time each step on one batch."""
    steps, batch = _load(file, pipeline, plugin, step, tokenizer)
    timings = steps.profile_steps(batch, runs)
    total = sum(timing.seconds for timing in timings)
    print(f"{steps.name!r} on step {batch.step}: {batch.total} rollouts, median of {runs} runs")
    for index, timing in enumerate(timings):
        print(f"{index:>2} {timing.name:<24}{timing.seconds * 1000:>10.2f} ms{timing.seconds / total:>6.0%}")
    print(f"   {'total':<24}{total * 1000:>10.2f} ms")


def _load(
    file: Path, saved: str | None, plugins: list[str] | None, step: int | None, tokenizer: str | None
) -> "tuple[Pipeline[RolloutBatch], RolloutBatch]":
    from rlmonitor.importers.rollouts import read_rollouts
    from rlmonitor.rollouts.processor import rollout_pipeline
    from rlmonitor.rollouts.tokenizer import Tokenizer
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings, override

    settings = load_settings(Home()).rollouts
    flags = {"pipeline": saved, "plugins": [*settings.plugins, *(plugins or [])]}
    pipeline = rollout_pipeline(override(settings, flags, "a flag"))
    for found in read_rollouts(file, report=lambda problem: print(problem, file=sys.stderr)):
        if found.batch.total and step in (None, found.batch.step):
            found.batch.tokenizer = Tokenizer.load(tokenizer) if tokenizer else None
            return pipeline, found.batch
    raise BadInput(f"{file} has no rollouts" + ("" if step is None else f" at step {step}"))
