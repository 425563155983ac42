"""A formula as read: its two sides, and the role of each name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp


def symbol(name: str) -> sp.Symbol:
    """The one symbol for a name. Real and of either sign: `positive=True` would erase `abs` and `max`."""
    return sp.Symbol(name, real=True)


@dataclass(frozen=True)
class Requirement:
    """What a written term needs in order to have a value, such as `x > 0` for `log(x)`."""

    term: sp.Expr
    condition: sp.Basic


@dataclass(frozen=True)
class Model:
    text: str
    """The formula as the user gave it."""
    written: sp.Equality
    """The equation unevaluated and in the user's order, for echoing."""
    lhs: sp.Expr
    rhs: sp.Expr
    """The right side, the error term included."""
    response: str
    parameters: tuple[str, ...]
    variables: tuple[str, ...]
    error: str | None = None
    domain: tuple[Requirement, ...] = ()
    """Taken from the parse tree, since SymPy forgets what `x/x` needs."""
    per_level: Mapping[str, str] = field(default_factory=dict)
    """`Vm[state]` gives {"Vm": "state"}; `rhs` holds plain `Vm`, and `state` is among the variables."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header that each variable, and the response if the table has it, was matched to."""
    notes: tuple[str, ...] = ()
    """Choices made in reading that the user should see."""
