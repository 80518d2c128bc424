"""Prints which patches attach to the installed verl. Exits 1 if any is missing, and 2 without verl."""

import sys
from importlib.util import find_spec

from rlmonitor.hooks.verl.patching import survey

if find_spec("verl") is None:
    print(f"verl is not installed for {sys.executable}", file=sys.stderr)
    sys.exit(2)

findings = survey()
for finding in findings:
    print(f"missing   {finding.gives}: {finding.trouble}" if finding.trouble else f"attached  {finding.gives}")
sys.exit(any(finding.trouble for finding in findings))
