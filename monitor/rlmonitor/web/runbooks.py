"""The alerts' runbooks, as HTML."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

_FOLDER = Path(__file__).parents[1] / "alerts" / "runbooks"


@cache
def runbooks() -> dict[str, str]:
    """By the name of the alert. Markup within the Markdown stays text."""
    markdown = MarkdownIt("js-default")
    return {path.stem: markdown.render(path.read_text(encoding="utf-8")) for path in sorted(_FOLDER.glob("*.md"))}
