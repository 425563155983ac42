"""Linear dependence among functions, and among the columns of a Jacobian.

Structure settles the common cases at any size: a function with a symbol that no other has, and distinct monomials.
What is left is sampled, one row a point, and reduced by elimination until the rank is full or the points run out.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

import sympy as sp

from linchk.analysis.numeric import Drawn, Point, Probe, Real, Undefined
from linchk.formula.functions import KINKED

Relations = dict[int, dict[int, sp.Expr]]
"""For each dependent item, the multiple of each earlier one that sums to it."""

MOST_SAMPLED = 80
MOST_UNDEFINED = 120


class OverBudget(Exception):
    """The work would pass a fixed limit of size."""


def relations(functions: Sequence[sp.Expr], parameters: Collection[sp.Symbol] = ()) -> Relations:
    rest = _without_private(functions, lambda f: f.free_symbols if _plainly_varies(f) else set())
    chosen = [functions[i] for i in rest]
    if len(set(chosen)) == len(chosen) and all(map(_is_monomial, chosen)):
        return {}
    probe = Probe(chosen, parameters, extra_digits=3 * len(chosen))
    found = _eliminate(probe, len(chosen), lambda point: [probe.value(f, point) for f in chosen])
    return {rest[j]: {rest[i]: probe.constant(k) for i, k in row.items()} for j, row in found.items()}


def functionally_independent(functions: Sequence[sp.Expr], parameters: Sequence[sp.Symbol]) -> bool:
    if len(functions) > len(parameters):
        return False
    rest = [functions[i] for i in unsettled(functions, parameters)]
    used = [p for p in parameters if any(f.has(p) for f in rest)]
    return not rest or len(used) - len(jacobian_relations(rest, used)) == len(rest)


def unsettled(functions: Sequence[sp.Expr], parameters: Collection[sp.Symbol]) -> list[int]:
    """The functions whose independence does not follow from each having a parameter of its own."""
    own = set(parameters)
    return _without_private(functions, lambda f: f.free_symbols & own if _plainly_varies(f) else set())


def jacobian_relations(functions: Sequence[sp.Expr], parameters: Sequence[sp.Symbol]) -> dict[int, dict[int, Real]]:
    """Which parameters' derivatives depend on earlier ones, at a typical parameter vector and for all data."""
    size = len(parameters)
    probe = Probe(functions, set(parameters), extra_digits=4 * size)
    best = None
    attempts = 4 if probe.kinked else 2
    anchors = (point for point in probe.points(gentle=2, varied=300) if probe.defines(functions, point))
    for anchor in itertools.islice(anchors, 12):
        fixed = {parameter: anchor[parameter] for parameter in parameters}
        turn = iter(range(10**9))

        def row(point: Drawn, fixed: Point = fixed, turn: Iterator[int] = turn) -> list[Real]:
            point.update(fixed)
            slopes = probe.gradient(functions[next(turn) % len(functions)], point)[1]
            return [slopes.get(parameter, 0) for parameter in parameters]

        try:
            found = _eliminate(probe, size, row, at_least=len(functions))
        except Undefined:
            continue
        best = found if best is None or len(found) < len(best) else best
        attempts -= 1
        if not attempts or size - len(best) == (size if len(functions) == 1 else min(size, len(functions))):
            break
    if best is None:
        raise Undefined
    return best


def _plainly_varies(function: sp.Expr) -> bool:
    """Each symbol occurs once, or the function is a polynomial's term, so nothing can cancel."""
    if function.is_Symbol or _is_monomial(function):
        return True
    counts = Counter(node for node in sp.preorder_traversal(function) if node.is_Symbol)
    return max(counts.values(), default=1) == 1 and not function.has(*KINKED)


def _is_monomial(function: sp.Expr) -> bool:
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(function))
    return function is sp.S.One or all(base.is_Symbol and exponent.is_Rational for base, exponent in powers)


def _without_private(functions: Sequence[sp.Expr], varies_with: Callable[[sp.Expr], set[sp.Symbol]]) -> list[int]:
    symbols = {i: f.free_symbols for i, f in enumerate(functions)}
    certain = [varies_with(f) for f in functions]
    while True:
        users = Counter(symbol for held in symbols.values() for symbol in held)
        private = [i for i in symbols if any(users[symbol] == 1 for symbol in certain[i])]
        if not private:
            return list(symbols)
        for i in private:
            del symbols[i]


def _eliminate(
    probe: Probe, size: int, row_at: Callable[[Drawn], list[Real]], at_least: int = 1
) -> dict[int, dict[int, Real]]:
    if size > MOST_SAMPLED:
        raise OverBudget
    pivots: dict[int, list[Real]] = {}
    # A kink hides between points, so it takes many more of them to be sure of a dependence.
    patience = (40 * size + 100 if probe.kinked else 18) + at_least
    valid = idle = 0
    for tried, point in enumerate(probe.points(gentle=max(size, at_least) + 1, varied=20 * size + 4 * patience)):
        if not valid and tried > size + MOST_UNDEFINED:
            break
        try:
            row = row_at(point)
        except Undefined:
            continue
        valid, idle = valid + 1, idle + 1
        for column in range(size):
            if row[column] and column in pivots:
                row = _subtract(probe, row, row[column], pivots[column])
            elif row[column]:
                pivots[column], idle = [entry / row[column] for entry in row], 0
                break
        if len(pivots) == size or idle > patience + size:
            break
    if valid < size:
        raise Undefined
    free = [column for column in range(size) if column not in pivots]
    for column in sorted(pivots, reverse=True) if free else ():
        for earlier in (i for i in pivots if i < column and pivots[i][column]):
            pivots[earlier] = _subtract(probe, pivots[earlier], pivots[earlier][column], pivots[column])
    return {j: {i: row[j] for i, row in sorted(pivots.items()) if row[j]} for j in free}


def _subtract(probe: Probe, row: list[Real], multiple: Real, pivot: list[Real]) -> list[Real]:
    differences = (entry - multiple * other if other else entry for entry, other in zip(row, pivot, strict=True))
    return [d if abs(d) > probe.negligible * abs(entry) else 0 for d, entry in zip(differences, row, strict=True)]
