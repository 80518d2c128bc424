"""Prometheus, Alertmanager and Grafana: their files and their processes."""
