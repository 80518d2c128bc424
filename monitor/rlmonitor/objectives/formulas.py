"""Turns a formula such as `A = (R - mu) / sigma` into MathML. It is parsed for its shape, and never evaluated."""

import ast
import math
from collections.abc import Callable, Sequence
from html import escape

from rlmonitor.schema.errors import BadInput

Value = float | Sequence[float] | None
_LONGEST = 300
_TERM = "\0"  # stands on both sides of a term in a formula's markup
_LISTED = 16  # of a list's numbers
_OPERATORS = {ast.Add: "+", ast.Sub: "−", ast.Mult: "·"}
_FUNCTIONS = ("exp", "log", "min", "max", "clip", "mean", "std", "sum", "sqrt", "abs")


class Formula:
    """`term = expression`, or a term alone, which just shows its value."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.term, _, expression = (part.strip() for part in text.partition("="))
        if not self.term.isidentifier() or len(text) > _LONGEST:
            raise BadInput(f"a formula is `TERM = EXPRESSION` in at most {_LONGEST} characters, not {text[:60]!r}")
        try:
            self.expression = ast.parse(expression, mode="eval").body if "=" in text else None
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            raise BadInput(f"the formula {text!r} is not well formed") from None
        # Markup and terms by turns. Rendering also refuses what is not a formula.
        self._parts = ("" if self.expression is None else _render(self.expression)).split(_TERM)
        self.inputs = self._parts[1::2]

    @property
    def is_plain(self) -> bool:
        """Its right side is at most one term or number, so there is no working to show."""
        return self.expression is None or isinstance(self.expression, ast.Name | ast.Constant)

    def mathml(self, show: Callable[[str], str]) -> str:
        """The right side, with `show`'s markup for each term."""
        parts = self._parts.copy()
        parts[1::2] = map(show, self.inputs)
        return "".join(parts)


def _render(node: ast.expr) -> str:
    def operand(inner: ast.expr, *loose: type[ast.operator]) -> str:
        bracket = isinstance(inner, ast.UnaryOp) or (isinstance(inner, ast.BinOp) and isinstance(inner.op, loose))
        return _fenced(_render(inner)) if bracket else _render(inner)

    match node:
        case ast.Name(name):
            return f"{_TERM}{name}{_TERM}"
        case ast.Constant(int() | float() as value) if not isinstance(value, bool) and abs(value) < 1e300:
            return number(value)
        case ast.UnaryOp(ast.USub(), inner):
            return f"<mrow><mo>−</mo>{operand(inner, ast.Add, ast.Sub)}</mrow>"
        case ast.BinOp(left, ast.Div(), right):
            return f"<mfrac>{_render(left)}{_render(right)}</mfrac>"
        case ast.BinOp(left, ast.Pow(), right):
            return f"<msup>{operand(left, ast.operator)}{_render(right)}</msup>"
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            first = operand(left, ast.Add, ast.Sub) if isinstance(operator, ast.Mult) else _render(left)
            return f"<mrow>{first}<mo>{_OPERATORS[type(operator)]}</mo>{operand(right, ast.Add, ast.Sub)}</mrow>"
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS and arguments:
            inside = "<mo>,</mo>".join(_render(argument) for argument in arguments)
            if name == "sqrt":
                return f"<msqrt>{inside}</msqrt>"
            return _fenced(inside, "|", "|") if name == "abs" else f"<mrow><mi>{name}</mi>{_fenced(inside)}</mrow>"
    raise BadInput(
        f"a formula holds only terms, numbers, + - * / ** and {', '.join(_FUNCTIONS)}, not {ast.unparse(node)[:60]!r}"
    )


def _fenced(inside: str, opening: str = "(", closing: str = ")") -> str:
    fence = "<mo>" if "<mfrac>" in inside else '<mo stretchy="false">'  # a subscript alone would stretch it
    return f"<mrow>{fence}{opening}</mo>{inside}{fence}{closing}</mo></mrow>"


def symbol(text: str) -> str:
    """`ε_low` has a subscript."""
    base, _, subscript = text.partition("_")
    return (
        f"<msub><mi>{escape(base)}</mi><mtext>{escape(subscript)}</mtext></msub>"
        if subscript
        else f"<mi>{escape(base)}</mi>"
    )


def number(value: Value, *, bracket_negative: bool = False) -> str:
    if isinstance(value, Sequence):
        shown = [number(each) for each in value[:_LISTED]] + ["<mo>…</mo>"] * (len(value) > _LISTED)
        return _fenced("<mo>,</mo>".join(shown), "[", "]")
    if value is None or not math.isfinite(value):
        return "<mtext>unknown</mtext>"
    digits, _, exponent = (f"{abs(value):.0f}" if 1e5 <= abs(value) < 1e15 else f"{abs(value):.5g}").partition("e")
    markup = f"<mn>{'−' * (value < 0)}{digits}{'e' + str(int(exponent)).replace('-', '−') if exponent else ''}</mn>"
    return _fenced(markup) if value < 0 and bracket_negative else markup
