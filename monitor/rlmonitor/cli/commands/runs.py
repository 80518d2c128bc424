"""`rlmonitor runs`."""

import time
from typing import Annotated

from typer import Option


def command(as_json: Annotated[bool, Option("--json", help="Print the API's list.")] = False) -> None:
    """List the runs, newest first."""
    import msgspec

    from rlmonitor.cli.connect import connect
    from rlmonitor.schema.runs import RunSummary
    from rlmonitor.schema.wording import duration, printable

    listed = connect().get_json("/api/v1/runs")
    if as_json:
        print(msgspec.json.encode(listed).decode())
        return
    if not listed:
        print('No runs yet. Add "rlmonitor" to verl\'s trainer.logger, or try `rlmonitor up --demo`.')
        return
    rows = [("RUN", "STATE", "STEP", "REWARD", "LAST HEARD", "DROPPED", "ALERTS")]
    for run in msgspec.convert(listed, list[RunSummary]):
        step = "" if run.step is None else f"{run.step}/{run.total_steps}" if run.total_steps else str(run.step)
        heard = f"{duration(max(1, time.time() - run.heard_ns * 1e-9))} ago" if run.heard_ns else ""
        reward = "" if run.reward is None else f"{run.reward:.4g}"
        alerts = printable(", ".join(run.critical + run.warnings))
        rows.append((printable(run.run), run.state, step, reward, heard, str(run.dropped), alerts))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
