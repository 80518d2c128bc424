"""The base of the built-in steps: their fields are their configuration."""

from typing import Any

import msgspec

from rlmonitor.schema.errors import BadInput


class ConfiguredStep(msgspec.Struct, kw_only=True, dict=True):
    def __post_init__(self) -> None:
        for field in msgspec.structs.fields(self):
            try:
                setattr(self, field.name, msgspec.convert(getattr(self, field.name), field.type))
            except msgspec.ValidationError as error:
                raise BadInput(f"`{field.name}`: {error}") from None

    def get_config(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)
