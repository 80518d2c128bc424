"""The steps that a file may name. A file never names code: only what Python has registered can be built."""

import difflib
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.rollouts import StepSpec

Step = Callable[[Any], Any]
_Maker = TypeVar("_Maker", bound=Callable[..., Any])
_makers: dict[str, Callable[..., Any]] = {}


def register_step(name: str) -> Callable[[_Maker], _Maker]:
    """Decorates a class, built as `cls(**config)`, or a function, called as `function(item, **config)`."""

    def register(maker: _Maker) -> _Maker:
        taken = _makers.get(name, maker)
        # The same definition may come again: a notebook's cell runs twice.
        if (taken.__module__, taken.__qualname__) != (maker.__module__, maker.__qualname__):
            raise BadInput(f"the step name `{name}` is taken by {taken.__module__}.{taken.__qualname__}")
        _makers[name] = maker
        return maker

    return register


def import_plugins(plugins: Iterable[str]) -> None:
    """Imports the user's own modules or .py files, so that they register their steps."""
    for plugin in plugins:
        try:
            if plugin.endswith(".py"):
                _import_file(Path(plugin).expanduser().resolve())
            else:
                importlib.import_module(plugin)
        except Exception as error:
            raise BadInput(f"can't import the plugin {plugin}: {type(error).__name__}: {error}") from error


def _import_file(path: Path) -> None:
    if any(getattr(sys.modules.get(maker.__module__), "__file__", "") == str(path) for maker in _makers.values()):
        return
    spec = importlib.util.spec_from_file_location(f"rlmonitor_plugin_{path.stem}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def build_step(spec: StepSpec) -> Step:
    importlib.import_module("rlmonitor.rollouts.steps")  # the built-in steps, which import this module
    maker = _makers.get(spec.step)
    if maker is None:
        nearest = difflib.get_close_matches(spec.step, _makers, n=1, cutoff=0)[0]
        raise BadInput(
            f"no step is registered as {spec.step!r}. Did you mean `{nearest}`? "
            "For a step of your own, first import the module that registers it"
        )
    if not isinstance(maker, type):
        return functools.partial(maker, **spec.config)
    try:
        step: Step = maker(**spec.config)
    except Exception as error:
        raise BadInput(f"can't build the step `{spec.step}`: {error}") from error
    return step


def describe_step(step: Step) -> StepSpec:
    name = _registered_name(step)
    if name is None:
        raise BadInput(f"the step `{step_name(step)}` can't be saved: decorate it with `@register_step(NAME)`")
    if isinstance(step, functools.partial):
        return StepSpec(step=name, config=dict(step.keywords))
    return StepSpec(step=name, config=step.get_config() if hasattr(step, "get_config") else {})


def step_name(step: Step) -> str:
    return _registered_name(step) or getattr(getattr(step, "func", step), "__name__", type(step).__name__)


def _registered_name(step: Step) -> str | None:
    origin = step.func if isinstance(step, functools.partial) and not step.args else step
    return next((name for name, maker in _makers.items() if maker is origin or maker is type(step)), None)
