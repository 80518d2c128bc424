"""`rlmonitor doctor`."""

from functools import partial

import typer

from rlmonitor.schema.errors import MonitorError


def command() -> None:
    """Check the token, disk, server, Prometheus, Alertmanager, Grafana and verl's hooks. Exits 1 on a problem."""
    from rlmonitor.schema.wording import printable
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings
    from rlmonitor.stack.doctor import host, services
    from rlmonitor.stack.doctor.finding import Check, Finding
    from rlmonitor.stack.programs import PROGRAMS

    home = Home()
    settings = load_settings(home)
    checks: dict[str, Check] = {
        "token": host.check_token,
        "disk": host.check_disk,
        "server": services.check_server,
        **{program.title: partial(services.check_program, program) for program in PROGRAMS},
        "verl": host.check_verl,
    }
    is_sound = True
    for topic, check in checks.items():
        findings: list[Finding] = []
        try:
            findings.extend(check(home, settings))
        except (MonitorError, OSError) as error:
            findings.append(Finding("PROBLEM", str(error)))
        for finding in findings:
            print(f"{finding.verdict:<9}{topic:<14}{printable(finding.text)}", flush=True)
            is_sound &= finding.verdict != "PROBLEM"
    raise typer.Exit(0 if is_sound else 1)
