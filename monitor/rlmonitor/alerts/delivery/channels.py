"""The places that messages go to. Their URLs hold secrets, so none is ever shown or stored."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

import msgspec

from rlmonitor.alerts.delivery.message import Message
from rlmonitor.schema.errors import BadInput, MonitorError
from rlmonitor.settings.notify import NotifySettings

_TIMEOUT_SECONDS = 10


class NotDelivered(MonitorError):
    pass


@dataclass(frozen=True)
class Channel:
    key: str  # stays the same when the list in the settings is reordered
    label: str
    send: Callable[[Message], None]
    for_people: bool  # who needn't hear that an alert ended with its run


def open_channels(settings: NotifySettings) -> list[Channel]:
    channels = {}
    for place, url in enumerate(_listed(settings.urls), 1):
        channels[url] = _apprise_channel(url, f"entry {place} of notify.urls")
    for place, url in enumerate(_listed(settings.webhooks), 1):
        label = f"entry {place} of notify.webhooks"
        check_http_url(url, label)
        channels[url] = Channel(_key_of(url), label, partial(call, url), for_people=False)
    return list(channels.values())


def check_http_url(url: str, label: str) -> None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return
    raise BadInput(f"{label} must be an http or https URL")


def call(url: str, message: Message | None = None) -> None:
    """Posts the message as JSON. With none, it only fetches the URL."""
    import requests

    body = msgspec.json.encode(message) if message else None
    headers = {"Content-Type": "application/json", "Idempotency-Key": message.id} if message else {}
    try:
        # Following a redirect would turn the POST into a GET, and lose the message.
        reply = requests.request(
            "POST" if message else "GET",
            url,
            data=body,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=not message,
        )
    except requests.RequestException as error:
        raise NotDelivered(f"no answer ({type(error).__name__})") from None
    if reply.status_code >= 300:
        raise NotDelivered(f"it answered {reply.status_code} {reply.reason}")


def _apprise_channel(url: str, label: str) -> Channel:
    import apprise

    logging.getLogger("apprise").disabled = True  # its messages can quote the URL
    # By default, messages would carry links to images on Apprise's own site.
    asset = apprise.AppriseAsset(
        app_id="rlmonitor", app_desc="rlmonitor", image_url_mask="", image_url_logo="", image_path_mask=""
    )
    service = apprise.Apprise(asset=asset)
    if not service.add(url):
        raise BadInput(f"{label} is no URL that Apprise knows. A plain webhook goes under notify.webhooks.")

    def send(message: Message) -> None:
        kinds = {"critical": apprise.NotifyType.FAILURE, "warning": apprise.NotifyType.WARNING}
        kind = kinds[message.severity] if message.status == "firing" else apprise.NotifyType.SUCCESS
        if not service.notify(message.text, message.title, kind, body_format=apprise.NotifyFormat.TEXT):
            raise NotDelivered("the service refused the message, or did not answer")

    return Channel(_key_of(url), f"{label} ({url.partition(':')[0]})", send, for_people=True)


def _listed(urls: str | list[str]) -> list[str]:
    return [url.strip() for url in ([urls] if isinstance(urls, str) else urls) if url.strip()]


def _key_of(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:16]
