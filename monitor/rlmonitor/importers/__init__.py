"""Readers for the files that training runs leave behind."""
