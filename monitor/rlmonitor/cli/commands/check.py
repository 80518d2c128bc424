"""`rlmonitor check`"""

import gc
from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Argument(help="A training log, which may be gzipped, or the folder of one run.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a report.")] = False,
    reward_key: Annotated[str | None, typer.Option(help="The key of the reward, if not the usual one.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the charts and alerts to this .html file.")
    ] = None,
) -> None:
    """Diagnose a training log, with no server. Exit 0: no critical alert; 1: one or more; 2: unreadable."""
    import msgspec

    from rlmonitor.importers.logs import read_log
    from rlmonitor.importers.logs.diagnose import diagnose
    from rlmonitor.importers.logs.summary import summarise
    from rlmonitor.schema.errors import BadInput
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings

    if output and (output.suffix.lower() not in (".html", ".htm") or output.resolve() == file.resolve()):
        raise BadInput(f"-o takes a new file whose name ends in .html, not {output}")
    gc.disable()  # the rows live until we exit, and looking through them again and again costs time
    settings = load_settings(Home())
    log = read_log(file, reward_key or settings.alerts.reward_key)
    alerts = diagnose(log, settings)
    if output:
        from rlmonitor.web.log_report import render_log_report

        output.write_text(render_log_report(log, alerts), encoding="utf-8")
    if as_json:
        steps = len(log.series(log.reward_key))
        # msgspec writes NaN and infinity as null, so this is always valid JSON.
        printed = msgspec.json.encode(
            {"steps": steps, "reward_key": log.reward_key, "alerts": alerts, "format": log.format}
        )
    else:
        printed = summarise(log, alerts).encode()
    typer.echo(printed)
    raise typer.Exit(int(any(alert.severity == "critical" for alert in alerts)))
