"""What an offline report holds of a rollout's objective, since it has no server to ask."""

import base64
import gzip
from collections.abc import Sequence

import msgspec
import numpy as np

from rlmonitor.objectives.explain import TokenArrays, explain_at
from rlmonitor.objectives.working import Working
from rlmonitor.schema.rollouts import TOKEN_FIELDS
from rlmonitor.views.objectives import StoredGroup

_MEASURES = ("logprob", "objective", "kl", "gap")
_READ_BY_PAGES = ("tokens", "token_ids", "action_mask")


def cards_for_each(lengths: Sequence[int], in_all: int) -> int:
    """The most that one rollout may have. What the short ones don't need goes to the long."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := in_all // (len(lengths) - done)):
            return max(1, share)
        in_all -= length
    return max([1, *lengths])


def notable_positions(arrays: TokenArrays, written: np.ndarray, wanted: int) -> list[int]:
    """The first and the last that the model wrote, then the most extreme by each measure in turn."""
    ranks = np.where(written, len(written), 2 * len(written))
    for name in _MEASURES:
        if (values := getattr(arrays, name)) is not None and np.nanmax(values) > np.nanmin(values):
            ranks = np.minimum(ranks, np.argsort(np.argsort(-np.abs(values), kind="stable")))
    own = np.flatnonzero(written)
    ranks[own[-1:]], ranks[own[:1]] = -1, -2
    return sorted(np.argsort(ranks, kind="stable")[:wanted].tolist())


def packed_objective(group: StoredGroup, member: int, most_cards: int) -> str:
    """JSON, gzipped and in base 64: cards repeat one another, and a page unpacks only the rollout that is opened."""
    located, algorithm = group.members[member], group.own.algorithm
    rollout, colours = located.rollout, group.colours(located.id)
    working = Working(group.rollouts, member, algorithm.parameters, ratio=None, recorded=True)
    positions = notable_positions(colours.arrays, working.mask[: max(1, rollout.token_count)], most_cards)
    for name in (*_MEASURES, "advantage"):
        if (values := getattr(colours.arrays, name)) is not None:
            setattr(colours.arrays, name, [float(f"{value:.5g}") for value in values])
    stored = [name for name in TOKEN_FIELDS if getattr(rollout, name) is not None]
    shown = [name for name in stored if name in _READ_BY_PAGES] or stored[:1]
    content = {
        "perToken": {name: getattr(rollout, name) for name in shown},
        "colours": msgspec.structs.replace(colours, refused=[]),  # they name the server's files
        "cards": {position: explain_at(working, position, algorithm, group.batch) for position in positions},
    }
    encoded = msgspec.json.encode(content, enc_hook=np.ndarray.tolist)
    return base64.b64encode(gzip.compress(encoded, 6, mtime=0)).decode()
