"""Reads files of rollouts. Sources are opened read-only, and nothing in them is executed."""

from rlmonitor.importers.rollouts.source import ImportedStep, Problem
from rlmonitor.importers.rollouts.sources import is_rollout_source, read_rollouts

__all__ = ["ImportedStep", "Problem", "is_rollout_source", "read_rollouts"]
