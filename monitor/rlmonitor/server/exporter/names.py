"""Users' names in Prometheus's alphabet. Version 2 fails a whole scrape for one name outside it."""

import re
from collections.abc import Mapping
from functools import lru_cache

_RESERVED_LABELS = ("run", "le", "quantile", "job", "instance")


@lru_cache(maxsize=65536)
def spell(name: str) -> str:
    spelled = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return re.sub(r"^__+", "_", f"_{spelled}" if spelled[0].isdigit() else spelled)


def label_names(labels: Mapping[str, str]) -> dict[str, str]:
    """Keeps clear of the labels that we and Prometheus set. To Prometheus, an empty label is no label."""
    spelled: dict[str, str] = {}
    for name in sorted(labels):
        own = spell(name)
        own = f"exported_{own}" if own in _RESERVED_LABELS else own
        while own in spelled:
            own += "_"
        if labels[name]:
            spelled[own] = labels[name]
    return spelled
