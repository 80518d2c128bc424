"""Hangs and deaths: detectors that read heartbeats and phases, and the passing of time."""
