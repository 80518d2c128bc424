"""Sends parcels to the server, and sets aside those that it will never take."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from zlib import crc32

from rlmonitor.collector.spool import Spool, drop_report
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Job
from rlmonitor.schema.wire import Parcel

REFUSED_FOLDER = "refused"
Post = Callable[[Sequence[bytes]], object]


def deliver(parcels: Sequence[Parcel], post: Post, job: Job, spools: Path) -> list[str]:
    """Returns why batches were refused. Any other failure is raised, and the parcels must be sent again."""
    refused = _post_by_halves(parcels, post)
    if refused:
        bad = [parcel for parcel, _ in refused]
        identity = f"refused-{crc32(bad[0].payload):x}"
        post([drop_report("refused_by_server", sum(max(1, parcel.records) for parcel in bad), identity).payload])
        aside = Spool.create(spools / REFUSED_FOLDER, job.id, job)
        try:
            aside.append(bad)
        finally:
            aside.close()
        return [
            f"the server refused {'a batch, which is' if count == 1 else f'{count:,} batches, which are'} kept in "
            f"{aside.folder}: {reason}"
            for reason, count in Counter(reason for _, reason in refused).items()
        ]
    return []


def _post_by_halves(parcels: Sequence[Parcel], post: Post) -> list[tuple[Parcel, str]]:
    try:
        if parcels:
            post([parcel.payload for parcel in parcels])
    except BadInput as error:
        if len(parcels) == 1:
            return [(parcels[0], str(error))]
        middle = len(parcels) // 2
        return _post_by_halves(parcels[:middle], post) + _post_by_halves(parcels[middle:], post)
    return []


def drain(spool: Spool, job: Job, post: Post, spools: Path) -> list[str]:
    """Delivers all of a spool that is not our own, and closes it."""
    refusals = []
    try:
        while load := spool.take():
            refusals += deliver(load.parcels, post, job, spools)
            spool.remove(load)
    finally:
        spool.close()
    return refusals
