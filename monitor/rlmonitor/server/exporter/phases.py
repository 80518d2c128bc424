"""Where a run's time goes, and what it has open."""

import time
from collections import Counter
from collections.abc import Sequence

from rlmonitor.server.exporter.text import Family
from rlmonitor.server.open_run import OpenRun


def families(runs: Sequence[OpenRun]) -> list[Family]:
    by_role = ["run", "role", "phase"]
    seconds = Family("counter", "rl_phase_seconds", "Time in phases that have ended, over all lanes.", ["run", "phase"])
    role_seconds = Family("counter", "rl_role_phase_seconds", "The same, for each kind of lane.", by_role)
    ended = Family("counter", "rl_phases", "Phases that have ended.", by_role)
    errors = Family("counter", "rl_phase_errors", "Phases that ended with an exception.", by_role)
    ages = Family(
        "gauge", "rl_phase_open_seconds", "The age of the oldest open phase of a name.", ["run", "lane", "phase"]
    )
    pending = Family("gauge", "rl_open_phases", "How many phases are open.", ["run", "phase"])
    processes = Family("gauge", "rl_processes", "The job's processes that are reporting.", ["run"])
    for run in runs:
        assert run.newest is not None
        attempt, overall = run.newest[0], dict[str, float]()
        for role, totals in list(attempt.phase_totals.items()):
            for name, total in list(totals.items()):
                overall[name] = overall.get(name, 0.0) + total.seconds
                for family, value in ((role_seconds, total.seconds), (ended, total.count), (errors, total.errors)):
                    family.add([run.name, role, name], value)
        for name, spent in overall.items():
            seconds.add([run.name, name], spent)
        senders = run.writer.senders.present(attempt.attempt) if attempt.state == "running" else []
        processes.add([run.name], len(senders))
        open_phases = sorted(
            (phase for sender in senders for phase in sender.open_phases), key=lambda phase: -phase.start_ns
        )
        now_ns = time.time_ns()
        for (lane, name), start_ns in {(phase.lane, phase.name): phase.start_ns for phase in open_phases}.items():
            ages.add([run.name, lane, name], max(0, now_ns - start_ns) * 1e-9)
        for name, count in Counter(phase.name for phase in open_phases).items():
            pending.add([run.name, name], count)
    return [seconds, role_seconds, ended, errors, ages, pending, processes]
