"""Categories. A parameter that varies by level becomes a sum of parameters, each times an indicator column.

A text column times a parameter loses the cells that the rest of the model already spans. Call a cell's *changes* the
set of its columns that are not at their first level. Among terms with the same numeric factor, a cell is spanned
exactly when its changes lie within the columns of a simpler term: the intercept spans the all-first cell, `b*sex`
spans the cells of `sex*species` that have the first species, and so on.
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from linchk.analysis import Analysis
from linchk.analysis.dependence import OverBudget, relations
from linchk.analysis.numeric import Undefined
from linchk.data import Column
from linchk.errors import DataError
from linchk.formula import symbol

MOST_CELLS = 3_000
Key = tuple[sp.Expr, sp.Expr]
"""The sum that a term is in, and its numeric factor."""


@dataclass(frozen=True)
class Varying:
    """How one parameter varies."""

    by: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...]
    """The combinations of levels that get a value. In any other, the parameter is zero."""

    def name(self, parameter: str, position: int) -> str:
        return f"{parameter}[{':'.join(self.cells[position])}]"

    def names(self, parameter: str) -> list[str]:
        return [self.name(parameter, position) for position in range(len(self.cells))]

    def indicators(self) -> list[sp.Expr]:
        return [sp.Mul(*map(level_symbol, self.by, cell)) for cell in self.cells]


def level_symbol(variable: str, level: str) -> sp.Symbol:
    return symbol(f"{variable}[{level}]")


def varying_parameters(analysis: Analysis, columns: Mapping[str, Column]) -> dict[str, Varying]:
    model = analysis.model
    levels = {name: column.levels for name, column in columns.items() if column.levels is not None}
    categories = {symbol(name) for name in levels}
    for name in sorted(s.name for s in model.lhs.free_symbols & categories):
        hint = "Predicting a category is classification. linchk fits a numeric response; code two levels as 0 and 1."
        raise DataError(f"The response {name} holds text ({', '.join(levels[name][:3])}).", hint)
    if not categories:
        return {}
    for column in model.per_level.values():
        if model.rhs.has(symbol(column)) and all(re.fullmatch(r"-?[\d.]+", level) for level in levels[column]):
            hint = f"Write b[{column}] for each of its coefficients, or copy the column to use it as a number too."
            raise DataError(f"{column} is used both as a category and as a number.", hint)
    by: dict[str, tuple[str, ...]] = {name: (column,) for name, column in model.per_level.items()}
    for parameter, held in _carriers(model.rhs, frozenset(), categories, set(analysis.symbols)):
        if model.rhs.count(parameter) > 1 or parameter.name in model.per_level:
            raise DataError(
                f"{parameter} multiplies a category, and has another use too.", "Give the category its own parameter."
            )
        by[parameter.name] = tuple(name for name in model.variables if symbol(name) in held)

    spanned = _spanned(analysis, categories)
    found = {}
    for name in sorted(by, key=lambda name: (len(by[name]), model.parameters.index(name))):
        choices = [levels[column] for column in by[name]]
        if math.prod(map(len, choices)) > MOST_CELLS:
            raise DataError(f"{name} would take over {MOST_CELLS:,} values.", "Merge some levels.")
        cells = list(itertools.product(*choices))
        if name not in model.per_level:
            key = _numeric_factor(analysis, symbol(name), categories)
            simpler = spanned.setdefault(key, [])
            if not simpler and _is_combination(key, spanned):
                simpler.append(set())
            cells = [cell for cell in cells if not any(_changes(cell, by[name], choices) <= other for other in simpler)]
            simpler.append(set(by[name]))
        found[name] = Varying(by[name], tuple(cells))
    return found


def _is_combination(key: Key, spanned: Mapping[Key, list[set[str]]]) -> bool:
    """As x is of 1 and x - 2."""
    others = [g for (place, g), columns in spanned.items() if place == key[0] and set() in columns]
    with contextlib.suppress(OverBudget, Undefined):
        return len(others) in relations([*others, key[1]])
    return False


def _changes(cell: Sequence[str], by: Sequence[str], choices: Sequence[Sequence[str]]) -> set[str]:
    return {column for level, column, known in zip(cell, by, choices, strict=True) if level != known[0]}


def _carriers(
    expr: sp.Expr, held: frozenset[sp.Symbol], categories: set[sp.Symbol], parameters: set[sp.Symbol]
) -> Iterator[tuple[sp.Symbol, frozenset[sp.Symbol]]]:
    """Each parameter that categories multiply. `held` are those that multiply the whole of `expr`."""
    if not held and expr.free_symbols.isdisjoint(categories):
        return
    if expr.is_Add:
        for term in expr.args:
            yield from _carriers(term, held, categories, parameters)
        return
    factors = sp.Mul.make_args(expr)
    held |= categories.intersection(factors)
    rest = [factor for factor in factors if factor not in categories]
    own = [factor for factor in rest if factor in parameters]
    sums = [factor for factor in rest if factor.is_Add and not factor.free_symbols.isdisjoint(parameters)]
    if held and len(own or sums) != 1:
        name = min(category.name for category in held)
        hint = f"Multiply it by one parameter, as in b*{name}, or let a parameter vary by level, as in b[{name}]."
        raise DataError(f"Column {name} holds text, but the formula uses it as a number.", hint)
    if held and own:
        yield own[0], held
    for factor in rest:
        if held and not own and factor is sums[0]:
            yield from _carriers(factor, held, categories, parameters)
        else:
            inside = factor.free_symbols & categories if isinstance(factor, sp.Piecewise) else factor.args
            for part in [factor] if factor.is_Add else inside:
                yield from _carriers(part, frozenset(), categories, parameters)


def _terms(analysis: Analysis) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Each term as its sum, its parameters and the rest. A linear form shows more than the formula does."""
    if form := analysis.without_error.linear_form:
        return [(sp.S.One, c, g) for c, g in zip(form.coefficients, form.basis, strict=True)]
    variables = [symbol(name) for name in analysis.variables]
    sums = [node for node in sp.preorder_traversal(analysis.mean) if node.is_Add]
    return [(node, *term.as_independent(*variables, as_Add=False)) for node in sums for term in node.args]


def _key(place: sp.Expr, function: sp.Expr, categories: set[sp.Symbol]) -> Key:
    return place, function.xreplace(dict.fromkeys(categories, sp.S.One)).as_coeff_Mul()[1]


def _numeric_factor(analysis: Analysis, parameter: sp.Symbol, categories: set[sp.Symbol]) -> Key:
    keys = (
        _key(place, g, categories)
        for place, c, g in _terms(analysis)
        if c.has(parameter) and g.free_symbols & categories
    )
    return next(keys, (parameter, parameter))


def _spanned(analysis: Analysis, categories: set[sp.Symbol]) -> dict[Key, list[set[str]]]:
    spanned: dict[Key, list[set[str]]] = {}
    per_level = analysis.model.per_level
    for place, coefficient, function in _terms(analysis):
        if coefficient.free_symbols and function.free_symbols.isdisjoint(categories):
            columns = {per_level[s.name] for s in coefficient.free_symbols if s.name in per_level}
            spanned.setdefault(_key(place, function, categories), []).append(columns)
    return spanned
