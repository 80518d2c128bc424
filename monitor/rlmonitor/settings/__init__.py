"""What users configure, and where it is read from."""
