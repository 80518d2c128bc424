"""The HTTP server: ingest, the read API and the Prometheus exporter."""
