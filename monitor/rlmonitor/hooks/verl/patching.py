"""Attaches each patch on its own when its module loads, and knows which could not be attached."""

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import wrapt

from rlmonitor.client import guard
from rlmonitor.hooks.verl import patches, watching
from rlmonitor.hooks.wrapping import Block, Function, Observer, around


@dataclass(frozen=True)
class Patch:
    gives: str  # what the user goes without if it does not attach
    # Each is "module:function" or "module:Class.method". A module that this verl lacks is passed over.
    targets: tuple[str, ...]
    observer: Observer
    wrap: Callable[[Observer, Function], Function] = around
    always: bool = False  # also observe while no run is watched
    since: str = "0"  # the first verl that it is meant for
    until: str = ""  # the first verl that it is no longer meant for

    def is_meant_for(self, release: list[int]) -> bool:
        return _release(self.since) <= release and (not self.until or release < _release(self.until))


@dataclass(frozen=True)
class Finding:
    gives: str
    trouble: str  # empty if the patch attaches


_installed: list[Patch] = []
_troubles: dict[str, str] = {}  # by target


def install() -> None:
    """Every module in `patches` lists its own in `PATCHES`."""
    for listed in pkgutil.iter_modules(patches.__path__):
        for patch in importlib.import_module(f"{patches.__name__}.{listed.name}").PATCHES:
            _installed.append(patch)
            for target in patch.targets:
                wrapt.register_post_import_hook(partial(_attach, patch, target), _module_of(target))


def survey() -> list[Finding]:
    """Whether each patch attaches to the installed verl. It imports all of their modules, which takes seconds."""
    for target in (target for patch in _installed for target in patch.targets):
        try:
            if _exists(_module_of(target)):
                importlib.import_module(_module_of(target))
        except Exception as error:
            _troubles[target] = f"{_module_of(target)} can't be imported ({guard.describe(error).splitlines()[0]})"
    return _findings()


def warn_of_missing() -> None:
    """For the one process that runs the training loop, so that a job with many ranks says it once."""
    for finding in _findings():
        if finding.trouble:
            text = f"{finding.gives} will be missing, and the other hooks go on: {finding.trouble}"
            guard.warn_once(f"patch:{finding.gives}", text)


def _findings() -> list[Finding]:
    findings, installed = [], _release(getattr(sys.modules.get("verl"), "__version__", ""))
    for patch in (patch for patch in _installed if not installed or patch.is_meant_for(installed)):
        troubles = [_troubles[target] for target in patch.targets if target in _troubles]
        if not any(_exists(_module_of(target)) for target in patch.targets):
            troubles = [f"this verl has no {_module_of(patch.targets[0])}"]
        findings.append(Finding(patch.gives, "; ".join(troubles)))
    return findings


def _attach(patch: Patch, target: str, module: ModuleType) -> None:
    *classes, name = target.partition(":")[2].split(".")
    try:
        owner: Any = module
        for inner in classes:
            owner = getattr(owner, inner)
        actor = getattr(owner, "__ray_metadata__", None)
        owner = actor.modified_class if actor else owner
        _wrapped(patch, owner, name)
    except Exception:
        _troubles[target] = f"this verl has no function {target.replace(':', '.')}"
        return

    def replace() -> None:
        setattr(owner, name, _wrapped(patch, owner, name))

    # Ray ships an actor's class by value, and the workers of a job that does not name us may lack this package.
    watching.once_on(replace) if actor else replace()


def _wrapped(patch: Patch, owner: object, name: str) -> object:
    found = inspect.getattr_static(owner, name)
    observer = patch.observer if patch.always else partial(_while_watched, patch.observer)
    if isinstance(found, classmethod | staticmethod):
        return type(found)(patch.wrap(observer, found.__func__))
    if not callable(found):
        raise TypeError(name)
    return patch.wrap(observer, found)


def _while_watched(observer: Observer, /, *args: object, **kwargs: object) -> Block | None:
    return observer(*args, **kwargs) if watching.is_on() else None


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _module_of(target: str) -> str:
    return target.partition(":")[0]


def _exists(module: str) -> bool:
    """Unlike `find_spec` alone, this imports no parent package."""
    if module in sys.modules:
        return True
    package, *parts = module.split(".")
    spec = find_spec(package)
    for part in parts:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec is not None
