"""The address of a scrape target."""

from urllib.parse import urlsplit

from rlmonitor.schema.errors import BadInput


def parse_address(address: str) -> tuple[str, str, str]:
    """The scheme, `host:port` and path of `host:port`, `[::1]:port` or a URL."""
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port and parts.username is None:
            return parts.scheme, parts.netloc, parts.path.rstrip("/") or "/metrics"
    except (ValueError, TypeError):
        pass
    raise BadInput("a target is host:port, [IPv6 address]:port, or an http URL with a port and no password")
