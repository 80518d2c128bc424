"""Turns the ways in which a file can fail to read into a reason for the user."""

import csv
import sqlite3
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from isal import isal_zlib

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wording import encodable

T = TypeVar("T")

_DAMAGE: tuple[type[Exception], ...] = (
    ValueError,
    OverflowError,
    RuntimeError,  # JSON nested too deep, or a ZIP header that asks for the impossible
    csv.Error,
    sqlite3.Error,
    zipfile.BadZipFile,
    zlib.error,
    isal_zlib.error,  # type: ignore[assignment]
)


@dataclass(frozen=True)
class Unreadable:
    reason: str


def attempt(read: Callable[[], T]) -> T | Unreadable:
    try:
        return read()
    except BadInput as error:
        reason = str(error)
    except EOFError:
        reason = "truncated: the compressed data ends early"
    except UnicodeDecodeError:
        reason = "damaged, or not UTF-8 text"
    except OSError as error:
        reason = f"can't be read: {error.strerror or error}"
    except _DAMAGE as error:
        reason = f"damaged: {error}"
    return Unreadable(encodable(reason))
