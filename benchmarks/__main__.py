"""Runs every benchmark but the 15-minute `soak`, or those named: python -m benchmarks [NAME...]

docs/benchmarks.md says how to add the peers.
"""

import os
import subprocess
import sys
from pathlib import Path

scripts = [path for path in sorted(Path(__file__).parent.glob("[a-z]*.py")) if path.stem not in ("products", "soak")]
interpreters = {"rollout_hook": os.environ.get("RL_VERL_PYTHON", "")}
os.environ["TQ_NUM_THREADS"] = "1"  # or TransferQueue warns at every call on a small machine
failed = []
for name in sys.argv[1:] or [path.stem for path in scripts if '__name__ == "__main__"' in path.read_text()]:
    print(f"\n== {name}", flush=True)
    python = interpreters.get(name, sys.executable)
    if not Path(python).is_file():
        print("Left out: it needs RL_VERL_PYTHON, which `make trainers` provides.")
    elif subprocess.run([python, "-u", "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"These did not run to their end: {', '.join(failed)}" if failed else 0)
