"""Quantities and names as people read them."""

import re


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 100:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.{1 if seconds < 600 else 0}f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """For a terminal, where control characters in a user's text would act as commands."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def encodable(text: str) -> str:
    """Without lone surrogates, which JSON can't carry. A file name has one for each byte that is not text."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def natural_order(name: str) -> str:
    """A sort key that puts `node2` before `node10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
