"""Detectors, and the delivery of what they find."""
