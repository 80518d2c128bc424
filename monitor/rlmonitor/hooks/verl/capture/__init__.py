"""Reads verl's batches as rollouts, and changes nothing in them. It loads only in a process that has such a batch."""
