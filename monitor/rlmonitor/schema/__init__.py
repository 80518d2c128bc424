"""Typed records, the wire format and the signal catalogue. Imports no sibling."""
