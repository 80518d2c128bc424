"""The files that the browser runs, and the imports between them."""

import hashlib
import posixpath
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).with_name("static")
_IMPORT = re.compile(r'(?:(?<=\bfrom ")|(?<=^import "))\.\.?/[^"]+\.js(?=";$)', re.MULTILINE)
STYLES = "app.css"


@cache
def files() -> dict[str, str]:
    """By path. Everything in css/ becomes one style sheet, with base.css first."""
    texts = {
        path.relative_to(_STATIC).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(_STATIC.rglob("*"))
        if path.suffix in (".js", ".css", ".svg")
    }
    sheets = sorted((name for name in texts if name.startswith("css/")), key=lambda name: name != "css/base.css")
    texts[STYLES] = "\n".join([texts.pop(name) for name in sheets])
    return texts


@cache
def version() -> str:
    """Part of each file's URL, so that a browser may keep it for ever."""
    return hashlib.sha256(repr(files()).encode()).hexdigest()[:12]


def with_imports(script: str, rename: Callable[[str], str]) -> str:
    """The script's text, with each import renamed from the path of its file."""
    return _IMPORT.sub(lambda match: rename(_resolve(script, match[0])), files()[script])


@cache
def modules_of(script: str) -> tuple[str, ...]:
    """The script and all that it imports, directly or not."""
    found = [script]
    for module in found:
        imported = (_resolve(module, each) for each in _IMPORT.findall(files()[module]))
        found += [each for each in dict.fromkeys(imported) if each not in found]
    return tuple(found)


def _resolve(module: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(module), relative))
