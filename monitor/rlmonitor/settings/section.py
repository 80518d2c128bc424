"""The base of every group of settings."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0)]
Port = Annotated[int, Meta(ge=1, le=65535)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Subclasses repeat `frozen=True`, so that an instance can be a field's default."""


class Switch(Section, frozen=True):
    """The settings of a detector, which can be turned off."""

    enabled: bool = True
