"""The optional packages that binary logs need."""

import importlib
from types import ModuleType

from rlmonitor.schema.errors import BadInput


def import_extra(module: str) -> ModuleType:
    """The extra has the name of the module's package."""
    extra = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BadInput(f"reading it needs the {extra} package: pip install 'rlmonitor[{extra}]' ({error})") from error
