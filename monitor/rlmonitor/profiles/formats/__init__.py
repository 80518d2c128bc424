"""One module or package for each format.

Each has `claim(path) -> Source | None`, which is asked about every file found and answers from names alone where it
can. One that sets `FALLBACK = True` is asked after the others. A reader raises `BadInput` for a file it can't use.
"""
