"""What a fit minimises: which equation, on which scale, in which parameters."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from linchk.analysis import LinearForm, Verdict
from linchk.analysis.findings import Findings
from linchk.analysis.transforms import Step
from linchk.data import Array
from linchk.design.binding import Design
from linchk.errors import FitError
from linchk.formula import symbol

LEVEL = symbol("(value on the fitted scale)")


@dataclass(frozen=True)
class Target:
    left: sp.Expr
    right: sp.Expr
    undo: sp.Expr
    """Takes LEVEL, a value of `left`, to the left side as written."""
    parameters: tuple[sp.Symbol, ...]
    form: LinearForm | None
    """A linear form on this very scale."""
    linearized: "Target | None" = None
    """The same model on the scale where it is linear, if that is another one."""


@dataclass(frozen=True)
class Estimate:
    """What a route finds, in the order of the target's parameters."""

    values: Array
    rss: float
    root: Array | None
    unidentified: Any
    """A mask over the parameters."""
    freedom: float
    route: str
    notes: Sequence[str] = ()
    penalty: float | None = None
    path: Mapping[str, list[float]] | None = None


def target_of(design: Design, fixed: Mapping[str, float]) -> Target:
    analysis = design.analysis
    if not design.varying and not fixed:
        return _plain_target(analysis)
    if not fixed:
        return _target(analysis, design.parameters, design.form, design.expand)
    numbers = {
        symbol(name): sp.Integer(int(v)) if v.is_integer() and abs(v) < 1e3 else sp.Float(v, 17)
        for name, v in fixed.items()
    }
    right = design.expand(analysis.model.rhs).xreplace(numbers)
    if right.has(sp.zoo, sp.nan, sp.I):
        raise FitError("With those fixed values the formula has no real value.", "Change them.")
    free = tuple(p.name for p in design.parameters if p not in numbers)
    if not free:
        raise FitError("Every parameter is fixed, so there is nothing to fit.", "Leave at least one free.")
    variables = (*analysis.variables, *(indicator.name for indicator in design.indicators))
    return _plain_target(Findings(replace(analysis.model, rhs=right, parameters=free, variables=variables)))


@functools.lru_cache(maxsize=64)
def _plain_target(found: Findings) -> Target:
    return _target(
        found,
        found.symbols,
        found.without_error.linear_form if found.linear_form is None else found.linear_form,
        lambda expr: expr,
    )


def _target(
    found: Findings, parameters: tuple[sp.Symbol, ...], form: LinearForm | None, expand: Callable[[sp.Expr], sp.Expr]
) -> Target:
    """The error is least on the scale where it is added: as written, unless the formula says otherwise."""

    def after(steps: Sequence[Step], its_form: LinearForm | None) -> Target:
        left, right = (steps[-1].left, found.noiseless(steps[-1].right)) if steps else (found.model.lhs, found.mean)
        undo = functools.reduce(lambda value, step: step.undo(value), reversed(steps), LEVEL)
        return Target(left, expand(right), undo, parameters, its_form)

    steps = found.error_scale or (found.steps if found.is_linear else ())
    written = after(steps, None)
    if form and form.response == written.left:
        return replace(written, form=form)
    source = found if found.linear_form else found.without_error
    return (
        replace(written, linearized=after(source.steps, form))
        if form and source.verdict is Verdict.TRANSFORMABLE
        else written
    )
