"""Failing, throttled and idle devices: detectors that read hardware readings."""
