"""`rlmonitor import`"""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wording import counted, printable

if TYPE_CHECKING:
    from rlmonitor.collector.connection import ServerConnection
    from rlmonitor.importers.logs.sending import LogSender
    from rlmonitor.settings.rollouts import RolloutSettings

_SHOWN_PROBLEMS = 20


def command(
    path: Annotated[Path, typer.Argument(help="A training log, a file of rollouts, or the folder of one run.")],
    run: Annotated[str | None, typer.Option(help="project/name. By default, imported/ and the file's name.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep reading, and raise live alerts.")] = False,
    reward_key: Annotated[str | None, typer.Option(help="The key of the reward, if not the usual one.")] = None,
    tokenizer: Annotated[
        str | None, typer.Option(help="Decodes rollouts' token ids: a tokenizer.json, its folder or a Hub repository.")
    ] = None,
) -> None:
    """Load a training log or rollouts into the running server. Importing it again adds only what is new."""
    from rlmonitor.importers.logs.reading import NoReward
    from rlmonitor.importers.logs.sending import check_run_name
    from rlmonitor.importers.rollouts.sources import is_rollout_source, why_not
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings

    if run is not None:
        check_run_name(run)
    settings = load_settings(Home())
    reward_key, has_rollouts = reward_key or settings.alerts.reward_key, is_rollout_source(path)
    if follow and (tokenizer or (has_rollouts and not _log_beside_rollouts(path))):
        raise BadInput("--follow reads only training logs: import rollouts again when there are more")
    if follow:
        _follow_log(path, run, reward_key)
    elif has_rollouts or tokenizer:
        if log := _log_beside_rollouts(path) if has_rollouts else None:
            run = _import_log_if_any(log, run, reward_key)
        _import_rollouts(path, run, reward_key, tokenizer or settings.rollouts.tokenizer, settings.rollouts)
    else:
        try:
            _import_log(path, run, reward_key)
        except NoReward as error:
            raise BadInput(f"{error}. Nor does it hold rollouts{why_not(path)}") from error


def _log_beside_rollouts(path: Path) -> Path | None:
    from rlmonitor.importers.logs.folders import find_logs
    from rlmonitor.importers.rollouts import is_rollout_source

    candidates = find_logs(path)
    logs = [files[0] for files in candidates if not is_rollout_source(files[0])]
    return None if not logs else path if len(logs) == len(candidates) else logs[0] if len(logs) == 1 else None


def _import_log_if_any(path: Path, run: str | None, reward_key: str | None) -> str | None:
    try:
        return _import_log(path, run, reward_key)
    except BadInput as error:
        _say(f"No training log was imported: {error}", warning=True)
        return run


def _import_rollouts(
    path: Path, run: str | None, reward_key: str | None, tokenizer: str | None, settings: "RolloutSettings"
) -> None:
    from contextlib import closing

    from rlmonitor.cli.connect import connect
    from rlmonitor.importers.rollouts import Problem, read_rollouts
    from rlmonitor.importers.rollouts.sending import RolloutSender

    problems, needs_tokenizer = 0, False

    def report(problem: Problem) -> None:
        nonlocal problems
        if (problems := problems + 1) <= _SHOWN_PROBLEMS:
            _say(f"Left out {problem}", warning=True)

    with closing(RolloutSender(connect(), settings, path, run, reward_key)) as sender:
        for step in read_rollouts(path, report=report, tokenizer=tokenizer):
            needs_tokenizer |= step.needs_tokenizer
            sender.add(step)
    if problems > _SHOWN_PROBLEMS:
        _say(f"Left out {problems - _SHOWN_PROBLEMS:,} more.", warning=True)
    if not sender.steps and not sender.skipped:
        raise BadInput(f"{path} holds no rollout that can be read")
    if sender.skipped:
        steps = counted(len(sender.skipped), "step")
        _say(f"Left out {steps} whose rollouts the trainer has sent. Import them under another --run.", warning=True)
    if needs_tokenizer:
        _say("Some rollouts have token ids and no text. Import them again with --tokenizer.", warning=True)
    if sender.has_news:
        _say(f"Imported {counted(sender.rollouts, 'rollout')} of {counted(len(sender.steps), 'step')} as {sender.run}.")
    elif sender.steps:
        _say(f"{sender.run} already has all rollouts of {path}.")


def _import_log(path: Path, run: str | None, reward_key: str | None) -> str:
    """Returns the run's name."""
    from rlmonitor.cli.connect import connect
    from rlmonitor.importers.logs import read_log
    from rlmonitor.importers.logs.sending import LogSender
    from rlmonitor.settings.home import Home

    log = read_log(path, reward_key)
    connection = connect()
    sender = LogSender(Home(), path, run, log.reward_key)
    sender.add(log.rows, final=True)
    sender.end("imported from a log")
    _put_after_imported_rollouts(sender, connection)
    if not sender.flush(connection):
        _say(f"{sender.run} already has all of {path}.")
        return sender.run
    steps = counted(len(log.series(log.reward_key)), "step")
    attempts = f" in {sender.attempts} attempts" if sender.attempts > 1 else ""
    _say(f"Imported {steps}{attempts} as {sender.run} ({log.format}, reward key {log.reward_key}).")
    return sender.run


def _put_after_imported_rollouts(sender: "LogSender", connection: "ServerConnection") -> None:
    """An attempt of rollouts alone is dated by its import, and would hide the series of an older log."""
    from msgspec.structs import replace

    from rlmonitor.importers.rollouts.sending import JOB_ID, known_attempts

    starts = [each.started_ns for each in known_attempts(connection, sender.run) if each.leader_job == JOB_ID]
    if starts and (shift := starts[0] + 1 - sender.outbox[0].job.started_ns) > 0:
        for place, waiting in enumerate(list(sender.outbox)):
            sender.outbox[place] = waiting._replace(job=replace(waiting.job, started_ns=waiting.job.started_ns + shift))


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


def _say(text: str, *, warning: bool = False) -> None:
    typer.echo(printable(text), err=warning)
