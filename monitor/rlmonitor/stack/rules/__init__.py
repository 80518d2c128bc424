"""Prometheus's rules, as code. `python -m rlmonitor.stack.rules` writes them to `stack/assets/rules`."""
