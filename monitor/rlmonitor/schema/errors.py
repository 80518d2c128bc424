"""Every error that rlmonitor raises on purpose. The message is written for the user."""


class MonitorError(Exception):
    """The root of the tree."""


class BadInput(MonitorError, ValueError):
    """An argument, a file or a request that can't be used."""


class TooLarge(BadInput):
    """Input past a documented limit."""


class NotFound(MonitorError):
    """No such run, key or alert."""


class Conflict(MonitorError):
    """The request is valid, but not now: a home or a port is in use, or a run is still going."""


class StoreError(MonitorError):
    """A run's file can't be read or written."""


class ServerUnavailable(MonitorError):
    """The server did not take the request, and may later."""


class WrongToken(ServerUnavailable):
    """The server refused our token."""
