"""Takes in the spools that jobs have left behind in the server's home."""

import logging
import shutil
import time

from rlmonitor.collector.spool import Spool, find_spools
from rlmonitor.collector.upload import drain
from rlmonitor.schema.errors import MonitorError
from rlmonitor.schema.wire import encode_upload
from rlmonitor.server.monitor import Monitor

log = logging.getLogger("rlmonitor")
_HANDOVER_SECONDS = 2  # in which a job's next collector usually takes over the spool
_STRAY_NS = 86400 * 10**9


class Adoption:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._failed: set[str] = set()

    def take_in(self) -> None:
        for spool in find_spools(self._monitor.home.spools):
            try:
                self._take(spool)
            except (MonitorError, OSError) as error:
                if spool.folder.name not in self._failed:
                    self._failed.add(spool.folder.name)
                    log.warning("Can't take in %s yet: %s", spool.folder, error)

    def _take(self, spool: Spool) -> None:
        job = spool.label.job
        if job is None:
            # From a Ray worker whose job never called `init`: there is no run to put it in.
            if time.time_ns() - spool.label.created_ns > _STRAY_NS:
                shutil.rmtree(spool.folder)
        elif time.time() - spool.folder.stat().st_mtime > _HANDOVER_SECONDS and spool.claim():
            monitor = self._monitor
            post = lambda payloads: monitor.ingest(encode_upload(job, payloads, live=False))  # noqa: E731
            for refusal in drain(spool, job, post, monitor.home.spools):
                log.warning("%s", refusal)
