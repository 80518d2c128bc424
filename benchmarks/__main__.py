"""Runs every benchmark: python -m benchmarks [NAME...]. docs/benchmarks.md says how to add the peers."""

import os
import pkgutil
import subprocess
import sys
from pathlib import Path

folder = Path(__file__).parent
names = sys.argv[1:] or [
    module.name
    for module in pkgutil.iter_modules([str(folder)])
    if module.name not in ("__main__", "products")
    and '__name__ == "__main__"' in (folder / f"{module.name}.py").read_text()
]
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    if subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}"], env={**os.environ, "PYTHONUNBUFFERED": "1"}
    ).returncode:
        failed.append(name)
sys.exit(f"These did not run to their end: {', '.join(failed)}" if failed else 0)
