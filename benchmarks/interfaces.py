"""Every command, route and page, at a usual size and at ten times that, as Markdown tables.

    scripts/loopback-only python -m benchmarks.interfaces [--data FOLDER] [NAME...]

A name is `commands`, `routes`, `pages`, or a part of an entry's name, such as `export`.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.costs import Cost
from benchmarks.scaling import commands, pages, routes, runs
from benchmarks.scaling.site import SPARE_MEGABYTES, Entry, Site

PARTS = {"commands": commands, "routes": routes, "pages": pages}
SCALE = 10
NOISE, SPARE_SECONDS = 1.2, 0.02
_TRIES, _TRYING_SECONDS = 3, 1
METHOD = f"""The usual size: {runs.SIZES}
The large size has {SCALE} times the runs, steps, phases, readings, rollouts and tokens. Where an entry names a size of
its own, its first number is multiplied. Each cell is usual / large. Time is by the clock. CPU time is the server's,
plus the command's or the page's. Memory is the peak of the command or of the page's renderer, plus how far the
server's rose. An entry keeps pace with the job if neither grows more than {SCALE} times. For noise, it is allowed
{NOISE - 1:.0%} more, and {SPARE_SECONDS * 1000:.0f} ms or {SPARE_MEGABYTES} MB.
Times are the least of up to {_TRIES} tries, and a miss is measured once more, on fresh servers.
A target is for the time at the large size."""
_COLUMNS = ["Time, ms", "CPU, ms", "CPU ratio", "Memory, MB", "Memory ratio", "Keeps pace", "Target, ms"]


def without_entry() -> list[str]:
    return sorted(name for part in PARTS.values() for name in set(part.offered()) - {e.covers for e in part.ENTRIES})


def keeps_pace(usual: Cost, large: Cost) -> bool:
    return (
        large.cpu_seconds <= usual.cpu_seconds * SCALE * NOISE + SPARE_SECONDS
        and large.megabytes <= usual.megabytes * SCALE * NOISE + SPARE_MEGABYTES
    )


def cost_of(entry: Entry, site: Site) -> Cost:
    """Quick entries are tried again, for the least time and the most memory."""
    costs, deadline = [], time.monotonic() + _TRYING_SECONDS
    while not costs or (len(costs) < _TRIES and time.monotonic() < deadline):
        costs.append(entry.measure(site))
        site.tidy()
    seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
    return Cost(min(seconds), min(cpu_seconds), max(megabytes))


def both_costs(entry: Entry, sites: list[Site]) -> tuple[Cost, Cost]:
    """A miss may come from a file that the system had not cached, or from spare memory that hid the usual rise."""
    usual, large = (cost_of(entry, site) for site in sites)
    if not keeps_pace(usual, large):
        for site in sites:
            site.restart()
        usual, large = (cost_of(entry, site) for site in sites)
    return usual, large


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_entry(entry: Entry, usual: Cost, large: Cost) -> None:
    print_row(
        entry.name,
        f"{usual.seconds * 1000:,.0f} / {large.seconds * 1000:,.0f}",
        f"{usual.cpu_seconds * 1000:,.0f} / {large.cpu_seconds * 1000:,.0f}",
        f"{large.cpu_seconds / usual.cpu_seconds:.1f}",
        f"{usual.megabytes:,.0f} / {large.megabytes:,.0f}",
        f"{large.megabytes / max(usual.megabytes, 1):.1f}" if large.megabytes > SPARE_MEGABYTES else "",
        "yes" if keeps_pace(usual, large) else "MISSED",
        f"{entry.target_ms:,}: {'met' if large.seconds * 1000 <= entry.target_ms else 'MISSED'}"
        if entry.target_ms
        else "",
    )


def open_site(folder: Path, scale: int, closing: ExitStack) -> Site:
    site = Site(folder / f"scale-{scale}", scale)
    closing.callback(site.server.stop)
    site.restart()
    site.made("runs", lambda *_: runs.fill(site))
    site.tidy()
    return site


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="keep the generated data here, for the next time")
    arguments = parser.parse_args()
    if missing := without_entry():
        sys.exit(f"These have no entry in benchmarks/scaling/: {', '.join(missing)}")
    names = arguments.names or list(PARTS)
    chosen = {
        title: [each for each in part.ENTRIES if title in names or any(n in each.name for n in set(names) - set(PARTS))]
        for title, part in PARTS.items()
    }
    if not any(chosen.values()):
        sys.exit(f"No entry has {' or '.join(names)} in its name.")
    print(METHOD, flush=True)
    missed = []
    with ExitStack() as closing, pages.closing:
        folder = (arguments.data or Path(closing.enter_context(tempfile.TemporaryDirectory()))).absolute()
        sites = [open_site(folder, scale, closing) for scale in (1, SCALE)]
        for title, entries in chosen.items():
            if entries:
                print()
                print_row(title.capitalize(), *_COLUMNS)
                print_row(*["---"] * (1 + len(_COLUMNS)))
            for entry in entries:
                costs = both_costs(entry, sites)
                print_entry(entry, *costs)
                missed += [] if keeps_pace(*costs) else [entry.name]
    print(f"\nThese grow faster than the job: {'; '.join(missed)}." if missed else "\nNone grows faster than the job.")


if __name__ == "__main__":
    main()
