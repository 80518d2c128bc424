"""python -m rlmonitor.demo [--quiet]. With `--quiet`, alerts are left to the server's terminal."""

import logging
import os
import signal
import sys
import tempfile
from contextlib import suppress

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray on loopback
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def main() -> None:
    os.environ.update(_SETTINGS)  # before Ray and numpy are imported
    import ray

    import rlmonitor
    from rlmonitor.demo import job

    job.start_run()
    print(
        f"The demo is starting. A worker hangs at step {job.HANG_STEP}, and it collapses at {job.SPIKE_STEP}.",
        flush=True,
    )
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        try:
            with rlmonitor.phase("start_ray"):
                ray.init(
                    "local",
                    num_cpus=job.WORKERS,
                    include_dashboard=False,
                    object_store_memory=100 * 2**20,
                    logging_level=logging.ERROR,
                    _temp_dir=scratch,
                )
            job.train()
        finally:
            rlmonitor.finish()
            ray.shutdown()
    print("The demo has ended. Its run stays on the server.", flush=True)


if "--quiet" in sys.argv:
    logging.getLogger("rlmonitor").setLevel(logging.ERROR)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it ignored
with suppress(KeyboardInterrupt):
    main()
