"""Has `sys.exit` tell us its argument.

It is wrapped on import, because `sys.exit(main())` has looked it up before `main` can call `init`.
"""

import sys
from collections.abc import Callable
from functools import wraps

listeners: list[Callable[[object], None]] = []
_original = sys.exit


@wraps(_original)
def _exit(status: object = None, /) -> None:
    for listener in listeners:
        listener(status)
    _original(status)  # type: ignore[arg-type]


sys.exit = _exit  # type: ignore[assignment]
