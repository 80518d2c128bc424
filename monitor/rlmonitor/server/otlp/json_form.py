"""The parts of an OTLP/JSON request that are kept. They read like protobuf's messages.

Protobuf's own JSON reader first builds the whole body as dictionaries, and is many times slower.
"""

from base64 import urlsafe_b64decode
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_KINDS = ("string_value", "int_value", "double_value", "bool_value", "array_value", "kvlist_value", "bytes_value")
_STATUS_CODES = {"STATUS_CODE_ERROR": 2, "2": 2}


class _Message(Struct, rename="camel", gc=False):
    pass


class AnyValue(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: _Whole | None = None
    double_value: float | None = None
    bytes_text: str | None = field(default=None, name="bytesValue")
    array_value: "ArrayValue | None" = None
    kvlist_value: "KeyValueList | None" = None

    @property
    def bytes_value(self) -> bytes | None:
        return None if self.bytes_text is None else _bytes(self.bytes_text)

    def WhichOneof(self, _: Literal["value"]) -> str | None:
        for kind in _KINDS:
            if getattr(self, kind) is not None:
                return kind
        return None


class KeyValue(_Message):
    key: str | None = None
    value: AnyValue | None = None


class ArrayValue(_Message):
    values: tuple[AnyValue, ...] | None = None


class KeyValueList(_Message):
    values: tuple[KeyValue, ...] | None = None


class Resource(_Message):
    attributes: tuple[KeyValue, ...] | None = None


class Status(_Message):
    given_code: int | str | None = field(default=None, name="code")
    message: str | None = None

    @property
    def code(self) -> int | None:
        return _STATUS_CODES.get(self.given_code) if isinstance(self.given_code, str) else self.given_code


class Span(_Message):
    trace_text: str | None = field(default=None, name="traceId")
    span_text: str | None = field(default=None, name="spanId")
    parent_text: str | None = field(default=None, name="parentSpanId")
    name: str | None = None
    start_time_unix_nano: int | float | None = None
    end_time_unix_nano: int | float | None = None
    attributes: tuple[KeyValue, ...] | None = None
    status: Status | None = None

    @property
    def trace_id(self) -> bytes:
        return _bytes(self.trace_text or "", 16)

    @property
    def span_id(self) -> bytes:
        return _bytes(self.span_text or "", 8)

    @property
    def parent_span_id(self) -> bytes:
        return _bytes(self.parent_text or "", 8)


class ScopeSpans(_Message):
    spans: tuple[Span, ...] | None = None


class ResourceSpans(_Message):
    resource: Resource | None = None
    scope_spans: tuple[ScopeSpans, ...] | None = None


class TraceRequest(_Message):
    resource_spans: tuple[ResourceSpans, ...] | None = None
    misspelt: tuple[ResourceSpans, ...] | None = field(default=None, name="resource_spans")

    def __post_init__(self) -> None:
        if self.misspelt:
            raise ValueError("OTLP writes its keys in lowerCamelCase, as in `resourceSpans`")


def _bytes(text: str, id_size: int = 0) -> bytes:
    """OTLP writes an id in hex, and protobuf's own JSON writer in base64, like all other bytes. Bad ones are empty."""
    try:
        return bytes.fromhex(text) if len(text) == 2 * id_size else urlsafe_b64decode(text + "==")
    except ValueError:
        return b""
