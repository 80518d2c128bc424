"""Reads algorithm files: the built-in ones, and those that a user drops into the home."""

import difflib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from rlmonitor.objectives.formulas import Formula
from rlmonitor.objectives.parameters import Parameters
from rlmonitor.schema.errors import BadInput, NotFound
from rlmonitor.settings.home import Home
from rlmonitor.settings.section import Section
from rlmonitor.settings.yaml_text import parse_yaml

_HERE = Path(__file__).parent
_SUFFIXES = (".yaml", ".yml", ".json")
_LARGEST_FILE = 1 << 16
_Condition = dict[str, str | bool | list[str]]
_File = TypeVar("_File")


class Situation(Struct, kw_only=True):
    """What a card's `when` can test, besides the parameters."""

    uses_group: bool
    by_component: bool
    alone: bool  # the only reward in its group
    kl_in_reward: bool
    advantage_from: Literal["formula", "record"]
    has_tokens: bool
    masked: bool  # the model did not write this token
    ratio_from: Literal["record", "assumption", "caller"]
    floored: bool  # the dual clip applies
    has_reference: bool
    kl_in_loss: bool
    kl_limited: bool


class TermSpec(Section, frozen=True):
    symbol: str
    meaning: str


class LineSpec(Section, frozen=True):
    formula: str
    when: _Condition = {}  # noqa: RUF012 (msgspec copies it)


class CardSpec(Section, frozen=True, kw_only=True):
    id: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]*\Z")]
    title: str
    text: str = ""
    when: _Condition = {}  # noqa: RUF012
    lines: Annotated[tuple[LineSpec, ...], Meta(max_length=50)]


class Library(Section, frozen=True):
    terms: dict[str, TermSpec]
    cards: tuple[CardSpec, ...]


class Algorithm(Section, frozen=True, kw_only=True):
    id: str = ""  # the file's name, without its ending
    name: Annotated[str, Meta(min_length=1, max_length=60)]
    summary: str = ""
    parameters: Parameters
    cards: Annotated[tuple[CardSpec, ...], Meta(max_length=50)] = ()  # each replaces the card with its id, or is added


class Catalogue(NamedTuple):
    algorithms: dict[str, Algorithm]
    refused: list[str]  # each bad file, with its cause

    def get(self, name: str) -> Algorithm:
        if name not in self.algorithms:
            raise NotFound(f"no algorithm is named {name!r}: there are {', '.join(self.algorithms)}")
        return self.algorithms[name]


@cache
def library() -> Library:
    return _decode(_HERE / "cards.yaml", Library)


@cache
def _built_in() -> dict[str, Algorithm]:
    return {path.stem: read_algorithm(path) for path in sorted((_HERE / "algorithms").glob("*.yaml"))}


def load_algorithms(home: Home | None = None) -> Catalogue:
    """A file in the home's `algorithms` replaces a built-in one of its name. A bad one is refused; the rest load."""
    catalogue = Catalogue(dict(_built_in()), [])
    for path in sorted(home.root.glob("algorithms/[!.]*")) if home else []:
        try:
            if path.suffix.lower() in _SUFFIXES:
                catalogue.algorithms[path.stem] = read_algorithm(path)
        except BadInput as error:
            catalogue.refused.append(str(error))
    return catalogue


def read_algorithm(path: Path) -> Algorithm:
    algorithm = _decode(path, Algorithm)
    for card in algorithm.cards:
        try:
            _check(card)
        except BadInput as error:
            raise BadInput(f"{path}: card `{card.id}`: {error}") from None
    return msgspec.structs.replace(algorithm, id=path.stem)


def _decode(path: Path, kind: type[_File]) -> _File:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise BadInput(f"{path}: it is larger than {_LARGEST_FILE:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
        content = msgspec.json.decode(text) if path.suffix.lower() == ".json" else parse_yaml(text, str(path))
        return msgspec.convert(content, kind, strict=False)  # YAML reads 1e-6 as text
    except BadInput:
        raise
    except (OSError, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path}: {' '.join(str(error).replace('`$.', '`').split())}") from None


def _check(card: CardSpec) -> None:
    for line in card.lines:
        formula = Formula(line.formula)
        for term in (formula.term, *formula.inputs):
            _must_be_among(term, library().terms, "term")
    fields = {field.name: field.type for kind in (Parameters, Situation) for field in msgspec.structs.fields(kind)}
    for condition in (card.when, *(line.when for line in card.lines)):
        for name, wanted in condition.items():
            _must_be_among(name, fields, "condition")
            try:
                for each in _choices(wanted):
                    msgspec.convert(each, fields[name])
            except msgspec.ValidationError as error:
                raise BadInput(f"the condition `{name}`: {error}") from None


def _must_be_among(name: str, known: Iterable[str], kind: str) -> None:
    if name not in known:
        raise BadInput(f"unknown {kind} {name!r}. Did you mean `{difflib.get_close_matches(name, known, 1, 0)[0]}`?")


def _choices(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def holds(condition: _Condition, parameters: Parameters, situation: Situation) -> bool:
    return all(
        getattr(situation if hasattr(situation, name) else parameters, name) in _choices(wanted)
        for name, wanted in condition.items()
    )
