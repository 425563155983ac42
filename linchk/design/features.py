"""The recipe for a design matrix, and its evaluation on any rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from linchk.analysis import LinearForm
from linchk.data import Array, Block, RowNumbers, Rows
from linchk.design.binding import Design, analysis_for, bind, no_complete_row, table_for
from linchk.design.domain import Inspection, missing_rows, requirements
from linchk.design.program import compiled, piece_rows
from linchk.errors import FormulaError
from linchk.formula import Names, Requirement
from linchk.report.maths import arrange, typeset
from linchk.report.notations import Plain


def features_for(
    formula: str, data: Any, parameters: Names, variables: Names, response: str | None, sheet: str | int | None
) -> tuple["Features", Rows]:
    table = table_for([formula], data, sheet, response)
    analysis = analysis_for(formula, table, parameters, variables, response)
    design, rows = bind(analysis, table)
    if analysis.linear_form is None or design.form is None:
        raise FormulaError(
            f"The model is {analysis.verdict}, with no linear form, so it has no design matrix.",
            "It can still be fitted.",
        )
    return Features(design, design.form), rows


class _Labels(Plain):
    def name(self, name: str) -> str:
        return name


@dataclass(frozen=True)
class Features:
    """The recipe for a matrix, without its rows."""

    design: Design
    form: LinearForm

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = [label(function) for function in self.form.basis]
        clash = len(set(names)) < len(names)
        return tuple(
            f"{name} ({c})" if clash and names.count(name) > 1 else name
            for name, c in zip(names, self.form.symbols, strict=True)
        )

    def extras(self, rows: Rows) -> dict[str, sp.Expr]:
        """What goes beside the basis."""
        form, has_response = self.form, self.design.analysis.model.response in rows.columns
        return ({"offset": form.offset} if form.offset != 0 else {}) | ({"y": form.response} if has_response else {})

    def filler(self, rows: Rows, exprs: Sequence[sp.Expr]) -> "Filler":
        return Filler(self.design, tuple(exprs), requirements(self.design, rows.columns, self.form), rows.place)

    def blocks(self, rows: Rows, exprs: Sequence[sp.Expr]) -> Iterator[Array]:
        """The complete rows, a block at a time."""
        fill = self.filler(rows, exprs)

        def evaluate(block: Block) -> Array:
            fill(block, part := np.empty((len(exprs), block.size)))
            missing = missing_rows(block)
            return part.T if missing is None else part.T[~missing]

        count = 0
        for part in rows.map(evaluate, piece_rows(len(exprs))):
            count += len(part)
            yield part
        if not count:
            raise no_complete_row()

    def transform(self, data: Any, sheet: str | int | None = None) -> Any:
        rows = self.design.read(data, sheet)
        return rows.stack(self.filler(rows, self.form.basis), len(self.form.basis))


def label(expr: sp.Expr) -> str:
    return typeset(arrange(expr), _Labels())


@dataclass(frozen=True)
class Filler:
    """Evaluates a block into its part of a matrix. A row that misses a value becomes NaN throughout."""

    design: Design
    exprs: tuple[sp.Expr, ...]
    needs: Sequence[Requirement]
    place: RowNumbers

    def __call__(self, block: Block, out: Array) -> None:
        values, missing = self.design.values(block), missing_rows(block)
        inspection = Inspection(values, block, missing, self.place)
        inspection.require(self.needs)
        if not compiled(*self.exprs).fill(values, out) and not np.isfinite(out).all(where=missing is None or ~missing):
            inspection.require_finite(self.exprs)
        if missing is not None:
            out[:, missing] = np.nan
