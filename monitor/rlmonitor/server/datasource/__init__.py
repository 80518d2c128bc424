"""Grafana's second datasource: the store, behind as much of Prometheus's API as plain selectors need."""
