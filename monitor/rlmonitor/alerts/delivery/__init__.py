"""Sends alerts to people: once, with retries, and across restarts."""
