"""Turns boards into Grafana's classic JSON, through grafana-foundation-sdk."""
