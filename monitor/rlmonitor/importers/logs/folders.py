"""Finds the logs in a run's folder."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from rlmonitor.schema.errors import NotFound

_EVENTS = "*tfevents*"
_LOG_NAME = re.compile(r"(\.(wandb|log|out|txt|jsonl|csv|tsv)|trainer_state\.json)(\.gz)?\Z", re.IGNORECASE)
_DEPTH = 3


def find_logs(path: Path) -> list[list[Path]]:
    """The candidates, each as its files in order: TensorBoard starts a new file each time that a run starts."""
    if not path.exists():
        raise NotFound(f"{path}: no such file or folder")
    if not path.is_dir():
        return [[path]]
    if runs := sorted([*path.glob("*.wandb"), *path.glob("*.wandb.gz")]):
        return [[run] for run in runs]
    states = sorted(path.glob("checkpoint-*/trainer_state.json"), key=lambda state: _numbers(state.parent))
    states += path.glob("trainer_state.json")
    # A trainer's events go on past its last checkpoint.
    events = [*path.glob(_EVENTS), *(path.glob(f"runs/*/{_EVENTS}") if states else [])]
    if events and (not states or find_spec("tensorboard")):
        return [sorted(events, key=_numbers)]
    return [states[-1:]] if states else _search(path, _DEPTH)


def _search(folder: Path, depth: int) -> list[list[Path]]:
    """The logs nearest the top. Links, such as W&B's `latest-run`, would give a log twice."""
    with os.scandir(folder) as listing:
        entries = sorted(Path(entry) for entry in listing if not entry.name.startswith("."))
    found = [[entry] for entry in entries if _LOG_NAME.search(entry.name) and entry.is_file()]
    for entry in entries:
        if depth and entry.is_dir() and not entry.is_symlink():
            is_run = any(entry.glob("*.wandb")) or any(entry.glob(_EVENTS)) or any(entry.glob("checkpoint-*"))
            found += find_logs(entry) if is_run else _search(entry, depth - 1)
    return found


def _numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall("[0-9]+", path.name)]
