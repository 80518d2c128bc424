"""The checks of `rlmonitor doctor`. Each yields findings, and a problem says how to mend it."""
