"""The record of every run: one SQLite file each."""
