"""`rlmonitor status`."""

from collections import Counter

import typer

from rlmonitor.schema.errors import ServerUnavailable, WrongToken


def command() -> None:
    """Show the server's addresses, its runs and the alerts that are firing. Exits 1 if no server answers."""
    import msgspec

    from rlmonitor.cli.connect import connect
    from rlmonitor.cli.overview import print_addresses
    from rlmonitor.collector.spool import find_spools
    from rlmonitor.schema.alerts import Alert
    from rlmonitor.settings.address import ServerRecord, read_server_record
    from rlmonitor.settings.home import Home
    from rlmonitor.stack.health import unready_programs

    home = Home()
    try:
        server = connect()
        runs = server.get_json("/api/v1/runs")
    except WrongToken:
        raise
    except ServerUnavailable as error:
        print(f"Not running: {error}")
        if waiting := sum(bool(spool) for spool in find_spools(home.spools)):
            print(f"Data waits in {waiting} of the spools in {home.spools}.")
        raise typer.Exit(1) from error
    record = read_server_record(home)
    if record is None or record.url != server.url:
        record = ServerRecord(url=server.url, pid=0, pid_space="", born=0, host="")
    print_addresses(home, record, server.token, unready_programs(home, record))
    states = Counter(run["state"] for run in runs)
    print("Runs: " + (", ".join(f"{count} {state}" for state, count in states.most_common()) or "none yet"))
    running = {run["run"] for run in runs if run["state"] == "running"}
    for alert in server.get_json("/api/v1/alerts"):
        if alert["run"] in running or not alert["run"]:
            print(msgspec.convert(alert | {"moved": []}, Alert).line())  # in JSON, a move to infinity has no number
