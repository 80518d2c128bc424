"""Reads settings: flags override `RLMONITOR_*` variables, which override `config.yaml` in the home."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.settings.section import Section

AnySection = TypeVar("AnySection", bound=Section)
_PREFIX = "RLMONITOR_"


def load_settings(home: Home, **flags: object) -> Settings:
    """Flags that are None were not given."""
    settings = override(Settings(), _read_file(home.config), str(home.config))
    for variable, text in sorted(os.environ.items()):
        if variable.startswith(_PREFIX) and text:
            settings = override(settings, _read_variable(variable, text), variable)
    return override(settings, {name: flag for name, flag in flags.items() if flag is not None}, "a flag")


def override(section: AnySection, changes: Mapping[str, Any], source: str) -> AnySection:
    """A copy of `section` with nested `changes`. An error names `source`."""
    if not changes:
        return section
    try:
        _check_keys(changes, inspect.type_info(type(section)), "")
        return msgspec.convert(_merge(msgspec.to_builtins(section), changes), type(section), strict=False)
    except (msgspec.ValidationError, BadInput) as error:
        raise BadInput(f"{source}: {str(error).replace('`$.', '`')}") from error


def _read_file(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    content = _parse_yaml(path.read_bytes(), str(path))
    if content is not None and not isinstance(content, dict):
        raise BadInput(f"{path}: expected lines of `name: value`, such as `port: 8642`")
    return content or {}


def _read_variable(variable: str, text: str) -> dict[str, Any]:
    path = variable.removeprefix(_PREFIX).lower().split("__")
    if path[0] not in Settings.__struct_fields__:
        return {}  # RLMONITOR_HOME and its kind, or what Kubernetes sets for a service of this name
    if path == ["port"] and text.startswith("tcp://"):
        return {}  # Kubernetes again
    value: Any = _parse_yaml(text, variable) if text.startswith(("[", "{")) else text
    for name in reversed(path):
        value = {name: value}
    return dict(value)


def _parse_yaml(content: bytes | str, source: str) -> Any:
    from rlmonitor.settings.yaml_text import parse_yaml  # PyYAML is slow to import

    return parse_yaml(content, source)


def _merge(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, change in changes.items():
        if isinstance(change, Mapping) and isinstance(base.get(name), dict):
            merged[name] = _merge(base[name], change)
        elif change is not None:  # a heading with nothing under it changes nothing
            merged[name] = change
    return merged


def _check_keys(value: object, expected: inspect.Type, path: str) -> None:
    if isinstance(expected, inspect.StructType) and isinstance(value, Mapping):
        fields = {field.encode_name: field.type for field in expected.fields}
        for name, inner in value.items():
            if name not in fields:
                nearest = difflib.get_close_matches(str(name).lower(), _all_paths(expected), n=1, cutoff=0)
                if nearest[0] == name:
                    nested = ": {".join(name.split(".")) + ": ..." + "}" * name.count(".")
                    raise BadInput(f"write `{name}` as nested names, such as `{nested}`")
                raise BadInput(f"unknown setting `{path}{name}`. Did you mean `{path}{nearest[0]}`?")
            _check_keys(inner, fields[name], f"{path}{name}.")
    elif isinstance(expected, inspect.CollectionType) and isinstance(value, list):
        for item in value:
            _check_keys(item, expected.item_type, path)
    elif isinstance(expected, inspect.LiteralType) and value is not None and value not in expected.values:
        raise BadInput(f"`{path[:-1]}` is {value!r}, and must be one of: {', '.join(map(str, expected.values))}")


def _all_paths(section: inspect.StructType) -> list[str]:
    paths = []
    for field in section.fields:
        paths.append(field.encode_name)
        if isinstance(field.type, inspect.StructType):
            paths += [f"{field.encode_name}.{inner}" for inner in _all_paths(field.type)]
    return paths
