from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from rlmonitor.profiles.results import Check
from rlmonitor.profiles.terminal.table import TOP_ROWS
from rlmonitor.schema.wording import printable


def check(result: Check) -> Iterator[RenderableType]:
    reasons = {file.path: file.reason for file in result.skipped}
    for file in result.files:
        if file.status != "not read":
            yield Text.assemble((f"{file.status:<9}", "green" if file.status == "ok" else "red"), printable(file.path))
            missing = [f"missing: {', '.join(file.missing)}"] if file.missing else []
            problem = [reasons[file.path]] if file.path in reasons else []
            yield from (Text(f"{'':<9}  {printable(line)}") for line in file.found + missing + problem)
    foreign = [file for file in result.files if file.status == "not read" and not file.format]
    yield from (Text(f"{'ignored':<9}{printable(file.path)}", style="dim") for file in foreign[: 2 * TOP_ROWS])
    count = Counter(file.status for file in result.files)
    read = f"{count['ok']} ok, {count['unusable']} unusable"
    yield Text(f"\n{read}, {count['not read'] - len(foreign)} other files of these captures, {len(foreign)} ignored")
