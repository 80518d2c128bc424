"""`rlmonitor sync`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rlmonitor.schema.errors import BadInput


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A spool, or a folder with spools in it.")],
) -> None:
    """Send spools to the server. Nothing is stored twice, and a spool that no job holds is deleted once stored."""
    from rlmonitor.cli.connect import connect
    from rlmonitor.collector.spool import LABEL_FILE, Spool
    from rlmonitor.collector.upload import REFUSED_FOLDER, drain
    from rlmonitor.schema.wording import printable
    from rlmonitor.settings.home import Home

    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    labels = [path for depth in range(3) for path in folder.glob("*/" * depth + LABEL_FILE)]
    spools, complaints = [], []
    for path in labels:
        try:
            if REFUSED_FOLDER not in path.relative_to(folder).parts:
                spools.append(Spool.open(path.parent))
        except (BadInput, OSError) as error:
            complaints.append(str(error))
    if not spools and not complaints:
        print(f"There is no spool in {folder.absolute()}. A server takes in those of its own home by itself.")
        return
    server = connect()
    for spool in sorted(spools, key=lambda each: each.label.created_ns):
        if job := spool.label.job:
            spool.claim()
            complaints += drain(spool, job, partial(server.upload, job, live=False), Home().spools)
            print(f"Stored {printable(job.run)} from {spool.folder}.")
    for complaint in complaints:
        print(f"rlmonitor: {complaint}", file=sys.stderr)
    if complaints:
        raise typer.Exit(1)
