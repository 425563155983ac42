"""A formula joined to a table: which column feeds each name, and what its categories make of the parameters."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from linchk.analysis import Analysis, LinearForm
from linchk.analysis.dependence import functionally_independent
from linchk.data import Array, Block, Column, Rows, Selection, Table, open_table
from linchk.design.levels import Varying, level_symbol, varying_parameters
from linchk.errors import DataError, FormulaError
from linchk.formula import Names, listed, read_formula, symbol, words
from linchk.formula.columns import match_columns, missing_column, without_unit
from linchk.formula.conventions import fold


@dataclass(frozen=True)
class Design:
    """All that it takes to turn rows, old or new, into the values of a formula's symbols."""

    analysis: Analysis
    columns: Mapping[str, Column]
    """By the formula's name for each; the response is among them if the table had it."""
    varying: Mapping[str, Varying]

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """With one for each level."""
        return tuple(symbol(each) for name in self.analysis.parameters for each in self.per_level(name))

    def per_level(self, name: str) -> list[str]:
        return self.varying[name].names(name) if name in self.varying else [name]

    @property
    def numeric(self) -> list[str]:
        return [name for name in self.analysis.variables if self.columns[name].levels is None]

    @property
    def categories(self) -> list[str]:
        return [name for name in self.analysis.variables if self.columns[name].levels is not None]

    @cached_property
    def indicators(self) -> dict[sp.Symbol, tuple[str, int]]:
        return {
            level_symbol(name, level): (name, code)
            for name, column in self.columns.items()
            for code, level in enumerate(column.levels or ())
        }

    @cached_property
    def _unit_categories(self) -> dict[sp.Symbol, sp.Expr]:
        return {symbol(name): sp.S.One for name, column in self.columns.items() if column.levels is not None}

    def expand(self, expr: sp.Basic) -> sp.Basic:
        """In terms of the parameters for each level, and indicator columns."""
        sums = {
            symbol(name): sp.Add(*(symbol(p) * i for p, i in zip(how.names(name), how.indicators(), strict=True)))
            for name, how in self.varying.items()
        }
        return expr.xreplace(sums | self._unit_categories) if sums else expr

    @cached_property
    def form(self) -> LinearForm | None:
        """The linear form with a column for each level, ignoring an added error that the transform would disturb."""
        form = self.analysis.linear_form or self.analysis.without_error.linear_form
        if form is None or not self.varying:
            return form
        pairs: list[tuple[sp.Expr, sp.Expr]] = []
        for coefficient, function in zip(form.coefficients, form.basis, strict=True):
            names = [s.name for s in coefficient.free_symbols if s.name in self.varying]
            function = function.xreplace(self._unit_categories)
            if len({self.varying[name] for name in names}) > 1:
                return None
            for position, indicator in enumerate(self.varying[names[0]].indicators() if names else [sp.S.One]):
                renamed = {symbol(name): symbol(self.varying[name].name(name, position)) for name in names}
                pairs.append((coefficient.xreplace(renamed), function * indicator))
        coefficients, basis = zip(*pairs, strict=True)
        if set(coefficients) != set(self.parameters) and not functionally_independent(coefficients, self.parameters):
            return None
        return replace(form, basis=basis, coefficients=coefficients, parameters=self.parameters)

    def values(self, block: Block) -> dict[sp.Symbol, Array]:
        """`block` is keyed by the formula's names."""
        values = {symbol(name): column for name, column in block.values.items()}
        for indicator, (name, code) in self.indicators.items():
            values[indicator] = (block.values[name] == code).astype(np.float64)
        return values

    def read(self, data: Any, sheet: str | int | None = None, optional: Mapping[str, str] | None = None) -> Rows:
        """New rows, read as the first were. `optional` columns are read too if the table has them."""
        model = self.analysis.model
        headers = {name: model.columns.get(name, name) for name in model.variables} | dict(optional or {})
        table = open_table(data, {*headers, *headers.values()}, sheet)
        found = {}
        for name, header in headers.items():
            matches = [match_columns([spelling], table.header, [spelling]).get(spelling) for spelling in (header, name)]
            if column := matches[0] or matches[1]:
                found[name] = column
                if header != without_unit(header) and fold(column) not in (fold(header), fold(without_unit(column))):
                    raise DataError(f"The table has {column} where {header} was fitted.", "Convert and rename it.")
            elif name in model.variables:
                raise as_data_error(missing_column(header, table.header, None))
        return table.select(Selection(found, like={name: self.columns[name] for name in found if name in self.columns}))

    def notes(self) -> list[str]:
        notes = []
        for name, column in self.columns.items():
            notes += [f"{name} is in days since {column.origin}."] * bool(column.origin)
            notes += [f"{name} is read in {column.unit}."] * bool(column.unit)
        for name, how in self.varying.items():
            if len(how.by) == 1 and len(levels := self.columns[how.by[0]].levels or ()) == len(how.cells) + 1:
                notes.append(f"Each value of {name} is a difference from {how.by[0]} = {levels[0]}.")
        return notes


def no_complete_row() -> DataError:
    hint = "Check for empty cells and zero weights."
    return DataError("No row has a value in every column that the formula uses.", hint)


def as_data_error(error: FormulaError) -> DataError:
    return DataError(error.message, error.hint)


@functools.lru_cache(maxsize=64)
def _analysed(
    formula: str, header: tuple[str, ...], parameters: Names, variables: Names, response: str | None
) -> Analysis:
    model = read_formula(formula, parameters=parameters, variables=variables, response=response, header=header)
    if model.schematic:
        hint = "Spell out each function, write a group effect as a[column], and end each sum at a number."
        raise FormulaError("The formula has an unspecified function, grouping or number of terms.", hint)
    return Analysis(model)


def analysis_for(formula: str, table: Table, parameters: Names, variables: Names, response: str | None) -> Analysis:
    return _analysed(formula, tuple(table.header), listed(parameters), listed(variables), response)


def table_for(formulas: Sequence[str], data: Any, sheet: str | int | None, *others: Any) -> Table:
    """`others` are options that may name a column."""
    wanted = {word for formula in formulas for word in words(formula)} | {o for o in others if isinstance(o, str)}
    return open_table(data, wanted | {"y"}, sheet)


def bind(analysis: Analysis, table: Table, extra: Mapping[str, str] | None = None) -> tuple[Design, Rows]:
    """`extra` columns are read too, as numbers if they are, under the keys given."""
    model = analysis.model
    rows = table.select(Selection({**model.columns, **(extra or {})}, set(model.per_level.values())))
    columns = {name: rows.columns[name] for name in model.columns}
    for name, column in columns.items():
        if column.levels == ():
            raise no_complete_row()
        if column.levels and name != model.response and len(column.levels) == rows.count > 2:
            hint = "If these are numbers, remove the text around them."
            raise DataError(f'Column {name} holds text such as "{column.levels[0]}", different in every row.', hint)
    if columns.get(model.response, Column()).origin:
        raise DataError(f"The response {model.response} holds dates.", "Convert it to a number.")
    return Design(analysis, columns, varying_parameters(analysis, columns)), rows
