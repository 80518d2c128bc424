"""Runs the parts of `install` and `bundle`, so that one failure hides no other."""

import sys
from collections.abc import Callable, Mapping, Sequence

from rlmonitor.schema.errors import BadInput, MonitorError
from rlmonitor.schema.wording import printable
from rlmonitor.settings.stack import StackSettings
from rlmonitor.stack.programs import PROGRAMS, Program, enabled_programs


def chosen_programs(names: Sequence[str] | None, stack: StackSettings) -> list[Program]:
    known = {program.name: program for program in PROGRAMS}
    if unknown := [name for name in names or () if name.lower() not in known]:
        raise BadInput(f"the programs are {', '.join(known)}; there is no {printable(unknown[0])}")
    return [known[name.lower()] for name in names] if names else enabled_programs(stack)


def run_all(tasks: Mapping[str, Callable[[], str]]) -> list[str]:
    """Prints each outcome, and returns the names of the tasks that failed."""
    failed = []
    for name, task in tasks.items():
        try:
            print(printable(task()), flush=True)
        except (MonitorError, OSError) as error:
            print(printable(f"{name}: {error}"), file=sys.stderr)
            failed.append(name)
    return failed
