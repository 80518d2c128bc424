"""Offline analysis of profiler output. docs/profiles.md describes it; `formats` reads and `writers` writes."""
