"""Where phases are exported as spans: the `otlp` section. Its headers are secrets."""

from typing import Annotated

from msgspec import Meta, field

from rlmonitor.settings.section import Positive, Section


class OtlpSettings(Section, frozen=True):
    endpoint: Annotated[str, Meta(pattern=r"^https?://[^\s/]+")] | None = None  # OTLP/HTTP, such as http://tempo:4318
    headers: dict[str, str] = field(default_factory=dict)
    timeout_seconds: Positive = 10  # for one request, with its retries
