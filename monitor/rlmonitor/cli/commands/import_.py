"""`rlmonitor import`"""

import signal
from pathlib import Path
from typing import Annotated

import typer

from rlmonitor.schema.wording import printable


def command(
    path: Annotated[Path, typer.Argument(help="A training log, which may be gzipped, or the folder of one run.")],
    run: Annotated[str | None, typer.Option(help="project/name. By default, imported/ and the file's name.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep reading, and raise live alerts.")] = False,
    reward_key: Annotated[str | None, typer.Option(help="The key of the reward, if not the usual one.")] = None,
) -> None:
    """Load a training log into the running server. Importing it again adds only what is new."""
    from rlmonitor.importers.logs.sending import check_run_name
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings

    if run is not None:
        check_run_name(run)
    (_follow_log if follow else _import_log)(path, run, reward_key or load_settings(Home()).alerts.reward_key)


def _import_log(path: Path, run: str | None, reward_key: str | None) -> None:
    from rlmonitor.cli.connect import connect
    from rlmonitor.importers.logs import read_log
    from rlmonitor.importers.logs.sending import LogSender
    from rlmonitor.importers.logs.summary import counted
    from rlmonitor.settings.home import Home

    log = read_log(path, reward_key)
    connection = connect()
    sender = LogSender(Home(), path, run, log.reward_key)
    sender.add(log.rows, final=True)
    sender.end("imported from a log")
    if not sender.flush(connection):
        _say(f"{sender.run} already has all of {path}.")
        return
    steps = counted(len(log.series(log.reward_key)), "step")
    attempts = f" in {sender.attempts} attempts" if sender.attempts > 1 else ""
    _say(f"Imported {steps}{attempts} as {sender.run} ({log.format}, reward key {log.reward_key}).")


def _follow_log(path: Path, run: str | None, reward_key: str | None) -> None:
    from rlmonitor.cli.connect import connect
    from rlmonitor.importers.logs.following import Follower
    from rlmonitor.settings.home import Home

    connection = connect()
    connection.timeout = 20  # a server that hangs must not hold up a stop for long
    follower = Follower(connection, Home(), _say)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: follower.stop.set())
    follower.follow(path, run, reward_key)


def _say(text: str) -> None:
    typer.echo(printable(text))
