"""What the two exports have in common."""

import re

from rlmonitor.profiles.spans import Spans

RECORD_COMPONENTS = ("PTA+GE", "PTA", "GE")
"""The allocators in the memory record, fullest first. They overlap, so only one is read."""

_CALL_NUMBER = re.compile(r"__?\d+_\d+(_\d+)?$")


def by_operation(collectives: Spans) -> Spans:
    """Each call has a name of its own, such as `hcom_allReduce__586_0_1`."""
    return collectives.renamed(lambda name: _CALL_NUMBER.sub("", name))
