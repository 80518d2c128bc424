"""Hooks that report a trainer with no edit to it."""
