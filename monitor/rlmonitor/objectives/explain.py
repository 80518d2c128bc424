"""Formula cards for one token, and arrays to colour a rollout's tokens by."""

import math
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from rlmonitor.objectives import formulas
from rlmonitor.objectives.algorithms import Algorithm, holds, library
from rlmonitor.objectives.formulas import Formula
from rlmonitor.objectives.quantities import BatchSize, quantities_at, situation_at
from rlmonitor.objectives.working import Working
from rlmonitor.rollouts.token_figures import token_gaps
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Rollout

Branch = Literal["unclipped", "clipped", "dual_clip"]
_formula = lru_cache(maxsize=1024)(Formula)
_VERDICTS = {
    "unclipped": "The unclipped branch won, so the gradient flows through this token.",
    "clipped": "The clipped branch won: the ratio has moved far enough, and this term has no gradient.",
    "dual_clip": "The dual clip won: it bounds the penalty, and this term has no gradient.",
}


class Term(Struct, kw_only=True):
    symbol: str
    meaning: str
    value: float | list[float] | None  # None is unknown
    card: str | None  # the card that gives it


class Line(Struct, kw_only=True):
    """`symbols` and `numbers` are safe to insert. A term's `mrow` has `data-term`, and `data-card` if it has one."""

    term: str
    formula: str  # as its file has it: plain text
    symbols: str  # as MathML
    numbers: str  # the same with this token's numbers, and the result
    won: bool = False  # it is the branch of the clip that was taken


class Card(Struct, kw_only=True):
    """`title`, `text` and `notes` are plain text."""

    id: str
    title: str
    text: str
    lines: list[Line]
    notes: list[str]
    inputs: list[str]  # the cards that it draws on


class Explanation(Struct, kw_only=True):
    algorithm: str
    cards: list[Card]
    terms: dict[str, Term]
    branch: Branch | None
    ratio_from: Literal["record", "assumption", "caller"]
    advantage_from: Literal["formula", "record"]


class TokenArrays(Struct, kw_only=True):
    """An entry for each stored token: NaN where it is unknown or masked. None where no token has one."""

    logprob: list[float] | None
    advantage: list[float] | None
    kl: list[float] | None
    gap: list[float] | None
    objective: list[float] | None
    notes: list[str]


def explain(
    group: Sequence[Rollout],
    member: int,
    token: int,
    algorithm: Algorithm,
    *,
    ratio: float | None = None,
    recorded: bool = True,
    batch: BatchSize | None = None,
) -> Explanation:
    """Pass `recorded=False` for any algorithm but the run's own: the recorded advantages are not its advantages.

    For a rollout with no tokens, token 0 gives the cards up to the advantage.
    """
    return explain_at(Working(group, member, algorithm.parameters, ratio, recorded), token, algorithm, batch)


def explain_at(shared: Working, token: int, algorithm: Algorithm, batch: BatchSize | None) -> Explanation:
    """For many tokens of one rollout, whose working is then done once."""
    working = copy(shared)
    working.notes = deepcopy(shared.notes)  # each token adds its own
    if not 0 <= token < max(working.rollout.token_count, 1):
        raise BadInput(f"the rollout has {working.rollout.token_count} stored tokens, and none is number {token}")
    situation = situation_at(working, token)
    values = {term: _known(value) for term, value in quantities_at(working, token, batch).items()}
    branch = _branch(values) if algorithm.parameters.loss == "clip" and situation.has_tokens else None
    if working.ratio_from == "caller" and working.logprob[token] > 0:
        working.notes["policy"].append("No update could give this token that ratio: its probability would exceed 1.")
    if branch:
        working.notes["policy"].append(_VERDICTS[branch])

    shown = {}
    for spec in {spec.id: spec for spec in (*library().cards, *algorithm.cards)}.values():
        lines = [_formula(line.formula) for line in spec.lines if holds(line.when, algorithm.parameters, situation)]
        if lines and holds(spec.when, algorithm.parameters, situation):
            shown[spec.id] = (spec, lines)
    givers = {formula.term: card for card, (_, lines) in reversed(shown.items()) for formula in lines}
    used = [term for _, lines in shown.values() for formula in lines for term in (formula.term, *formula.inputs)]
    known = library().terms
    terms = {
        term: Term(
            symbol=known[term].symbol, meaning=known[term].meaning, value=values.get(term), card=givers.get(term)
        )
        for term in used
    }
    cards = [
        Card(
            id=card,
            title=spec.title,
            text=spec.text,
            lines=[_line(formula, terms, branch) for formula in lines],
            notes=working.notes[card],
            inputs=[other for other in shown if other != card and other in _sources(lines, givers)],
        )
        for card, (spec, lines) in shown.items()
    ]
    return Explanation(
        algorithm=algorithm.id,
        cards=cards,
        terms=terms,
        branch=branch,
        ratio_from=working.ratio_from,
        advantage_from=working.advantage_from,
    )


def token_arrays(
    group: Sequence[Rollout], member: int, algorithm: Algorithm, *, ratio: float | None = None, recorded: bool = True
) -> TokenArrays:
    working = Working(group, member, algorithm.parameters, ratio, recorded)
    count = working.rollout.token_count

    def listed(array: Any) -> list[float] | None:
        if array is None or not (known := working.mask[:count] & np.isfinite(array[:count])).any():
            return None
        return list(np.where(known, array[:count], np.nan).tolist())

    return TokenArrays(
        logprob=listed(working.logprob if working.ratio_from == "record" else working.old_logprob),
        advantage=listed(working.advantage),
        kl=listed(working.kl),
        gap=listed(token_gaps(working.rollout)),
        objective=listed(working.objective),
        notes=[note for card in library().cards if card.id != "kl" for note in working.notes[card.id]],
    )


def _known(value: Any) -> float | list[float] | None:
    if isinstance(value, np.ndarray):
        return list(value.tolist())
    return float(value) if value is not None and math.isfinite(value) else None


def _branch(values: Mapping[str, Any]) -> Branch | None:
    branches: tuple[Branch, ...] = ("unclipped", "clipped", "dual_clip")  # in a tie, the gradient flows
    return next((name for name in branches if values["J"] is not None and values[name] == values["J"]), None)


def _sources(lines: list[Formula], givers: Mapping[str, str]) -> set[str | None]:
    return {givers.get(term) for formula in lines for term in formula.inputs}


def _line(formula: Formula, terms: Mapping[str, Term], branch: Branch | None) -> Line:
    def linked(term: str, markup: str) -> str:
        card = terms[term].card  # like the term, it has been checked to be a plain name
        return f'<mrow data-term="{term}"' + (f' data-card="{card}"' if card else "") + f">{markup}</mrow>"

    def as_symbol(term: str) -> str:
        return linked(term, formulas.symbol(terms[term].symbol))

    def as_number(term: str) -> str:
        value = terms[term].value
        return as_symbol(term) if value is None else linked(term, formulas.number(value, bracket_negative=True))

    def equation(*sides: str) -> str:
        return f'<math displaystyle="true">{"<mo>=</mo>".join(filter(None, sides))}</math>'

    left = as_symbol(formula.term)
    worked = "" if formula.is_plain else formula.mathml(as_number)
    return Line(
        term=formula.term,
        formula=formula.text,
        symbols=equation(left, formula.mathml(as_symbol)),
        numbers=equation(left, worked, formulas.number(terms[formula.term].value)),
        won=formula.term == branch,
    )
