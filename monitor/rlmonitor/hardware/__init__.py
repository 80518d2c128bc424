"""Reads accelerators and hosts. To add a vendor, write a `Probe` and list it in `sampler.py`."""
