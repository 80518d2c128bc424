import logging
import os
import tempfile

# Ray reads these when it is imported. The second keeps it on loopback.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"
)


def main() -> None:
    import ray

    import rlmonitor
    from rlmonitor.demo import job

    job.start_run()
    print(
        f"The demo is training. A worker hangs at step {job.HANG_STEP}, and reward collapses at {job.SPIKE_STEP}.",
        flush=True,
    )
    with tempfile.TemporaryDirectory(
        prefix="ray-", dir="/tmp", ignore_cleanup_errors=True
    ) as scratch:  # socket paths must be short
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


main()
