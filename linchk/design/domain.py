"""Rows that a formula cannot use: missing ones, which are dropped, and those outside a domain, which are errors."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from linchk.analysis import LinearForm
from linchk.analysis.conditions import domain_of
from linchk.data import Block, RowNumbers, Rows
from linchk.design.binding import Design
from linchk.design.program import Values, value_of
from linchk.errors import DataError
from linchk.formula import Requirement, symbol
from linchk.report.maths import arrange, plain

Mask = NDArray[np.bool_]


def missing_rows(block: Block) -> Mask | None:
    """None if no row misses a value."""
    holes = [np.isnan(column) for column in block.values.values() if np.isnan(column.min())]
    return np.any(holes, axis=0) if holes else None


def missing_positions(rows: Rows) -> NDArray[np.intp]:
    def of_block(block: Block) -> NDArray[np.intp]:
        missing = missing_rows(block)
        return block.start + np.flatnonzero([] if missing is None else missing)

    return rows.reduce(of_block, np.append)


def dropped_note(count: int) -> str:
    return f"Dropped {count:,} {'row that misses' if count == 1 else 'rows that miss'} a value."


def requirements(design: Design, names: Collection[str], form: LinearForm | None = None) -> list[Requirement]:
    """What the formula, and the transform that leads to `form`, ask of these columns whatever the parameters are."""
    needs = list(design.analysis.model.domain)
    if form and form.response != design.analysis.model.lhs:
        needs += [
            Requirement(arrange(part), need) for part in (form.response, *form.basis) for need in domain_of([part])
        ]
        needs += [Requirement(arrange(form.response), need) for need in form.branch]
    numeric = {symbol(name) for name, column in design.columns.items() if name in names and column.levels is None}
    return [needed for needed in needs if needed.condition.free_symbols and needed.condition.free_symbols <= numeric]


@dataclass(frozen=True)
class Inspection:
    """Raises an error that names the row, the column and the term."""

    values: Values
    block: Block
    missing: Mask | None
    place: RowNumbers

    def require(self, needs: Iterable[Requirement]) -> None:
        for needed in needs:
            holds = value_of(needed.condition, self.values)
            if not holds.all():
                cause = f"{plain(needed.term)} needs {plain(arrange(needed.condition))}."
                hint = "Correct or remove such rows, or change the term: (x/c)^h, for one, has a value at x = 0."
                self.refuse(~holds, needed.condition, cause, hint)

    def require_finite(self, exprs: Iterable[sp.Basic]) -> None:
        """Blames the innermost part."""
        for expr in exprs:
            if isinstance(expr, sp.Expr) and expr.free_symbols:
                failing = self._used(~np.isfinite(value_of(expr, self.values)))
                if failing.any():
                    Inspection(self.values, self.block, ~failing, self.place).require_finite(expr.args)
                    self.refuse(
                        failing,
                        expr,
                        f"{plain(arrange(expr))} is not finite.",
                        "Correct such rows, or change the units.",
                    )

    def _used(self, rows: Mask) -> Mask:
        return rows if self.missing is None else rows & ~self.missing

    def refuse(self, failing: Mask, expr: sp.Basic, cause: str, hint: str) -> None:
        for row in np.flatnonzero(self._used(failing))[:1]:
            given = ", ".join(f"{s.name} = {self.values[s][row]:g}" for s in sorted(expr.free_symbols, key=str))
            raise DataError(f"In {self.place(self.block.start + int(row))}, {given}: {cause}", hint)
