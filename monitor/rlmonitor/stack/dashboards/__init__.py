"""Grafana's dashboards, as code. `python -m rlmonitor.stack.dashboards` writes them to `stack/assets/dashboards`.

`boards/` says what each panel asks for, and `layout/` draws it. Only `layout/` needs grafana-foundation-sdk.
"""
