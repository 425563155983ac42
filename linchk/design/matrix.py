"""The design matrix: one column for each basis function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from linchk.analysis import LinearForm
from linchk.data import Array, Block, RowNumbers, Rows
from linchk.design.binding import Design, analysis_for, bind, table_for
from linchk.design.domain import Inspection, dropped_note, missing_rows, no_complete_row, requirements
from linchk.design.program import compiled
from linchk.errors import FormulaError, import_extra
from linchk.formula import Names, Requirement
from linchk.report import Reportable
from linchk.report.document import Block as Part
from linchk.report.document import Document, Equation, Facts, Items, Line, Table, listing
from linchk.report.maths import arrange, typeset
from linchk.report.notations import Plain

PIECE_CELLS = 330_000
SHOWN_ROWS, SHOWN_COLUMNS = 8, 10


def piece_rows(width: int) -> int:
    """Rows at a time: few enough to stay in cache, and enough that NumPy's calls outweigh Python's."""
    return min(32_768, max(2 * width, 1 << (PIECE_CELLS // width).bit_length()))


def design_matrix(
    formula: str,
    data: Any,
    *,
    parameters: Names = None,
    variables: Names = None,
    response: str | None = None,
    sheet: str | int | None = None,
) -> "DesignMatrix":
    """Evaluate a model's basis functions on a table. Rows that miss a value are dropped.

    Parameters
    ----------
    formula
        A model with a linear form.
    data
        A path, a mapping of arrays, or a pandas, polars, Arrow or Dask frame.
    """
    features, rows = features_for(formula, data, parameters, variables, response, sheet)
    return DesignMatrix(features, rows)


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


class DesignMatrix(Reportable):
    """`X @ coefficients + offset` models `y`, which is the response after any transform."""

    def __init__(self, features: Features, rows: Rows) -> None:
        self._features = features
        self.columns = features.columns
        extras, width = features.extras(rows), len(self.columns)
        exprs = [*features.form.basis, *extras.values()]
        matrix = rows.stack(features.filler(rows, exprs), len(exprs))
        missing = np.isnan(matrix[:, 0])
        self.dropped: NDArray[np.intp] = (
            np.flatnonzero(missing) if isinstance(matrix, np.ndarray) else rows.reduce(_positions, np.append)
        )
        """The positions of the rows that missed a value."""
        self.notes = (*rows.notes, *features.design.notes())
        if len(self.dropped) == rows.count:
            raise no_complete_row()
        if len(self.dropped):
            self.notes += (dropped_note(len(self.dropped)),)
            matrix = matrix[np.delete(np.arange(rows.count), self.dropped)]
        beside = {name: matrix[:, width + i] for i, name in enumerate(extras)}
        self.X: Any = matrix[:, :width]
        self.y: Any = beside.get("y")
        self.offset: Any = beside["offset"] if "offset" in beside else np.zeros(len(matrix), like=matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(np.asarray(self.X), dtype=dtype, copy=copy)

    def transform(self, data: Any, *, sheet: str | int | None = None) -> Any:
        """The same columns for new rows. Every row is kept; one that misses a value is NaN."""
        return self._features.transform(data, sheet)

    def to_pandas(self) -> Any:
        kept = np.delete(np.arange(len(self.X) + len(self.dropped)), self.dropped)
        return import_extra("pandas", "pandas").DataFrame(np.asarray(self), columns=list(self.columns), index=kept)

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(np.asarray(self), schema=list(self.columns), orient="row")

    def to_dict(self) -> dict[str, Any]:
        arrays = {"X": self.X, "y": self.y, "offset": self.offset, "dropped": self.dropped}
        lists = {name: None if array is None else np.asarray(array).tolist() for name, array in arrays.items()}
        return {"columns": list(self.columns), **lists, "notes": list(self.notes)}

    def document(self, *, pictures: bool = False) -> Document:
        beside = [self.offset] * (self._features.form.offset != 0) + [self.y] * (self.y is not None)
        head = np.column_stack([np.asarray(array[:SHOWN_ROWS]) for array in (self.X, *beside)])
        return preview(self._features, head, len(self.X), self.notes)


def _positions(block: Block) -> NDArray[np.intp]:
    missing = missing_rows(block)
    return block.start + np.flatnonzero([] if missing is None else missing)


def preview(features: Features, head: Array, count: int, notes: Sequence[str]) -> Document:
    """`head` holds the first rows of the basis, then of the offset and the response where there are any."""
    form, analysis, width = features.form, features.design.analysis, len(features.columns)
    beside = ["offset"] * (form.offset != 0) + [label(form.response)]
    header = [*features.columns, *beside][: head.shape[1]]
    shown = [i for i in range(len(header)) if i < SHOWN_COLUMNS or i >= width]
    cells: list[list[Line]] = [[f"{row[i]:.6g}" for i in shown] for row in head[:SHOWN_ROWS]]
    facts: list[tuple[str, Line]] = [
        (
            "Size",
            f"{count:,} rows, {width:,} columns" + f" (the first {SHOWN_COLUMNS} are shown)" * (width > SHOWN_COLUMNS),
        )
    ]
    facts += [("Coefficients", listing(label(c) for c in form.coefficients)), ("Response", arrange(form.response))]
    facts += [("Offset", arrange(form.offset))] * (form.offset != 0)
    parts: list[Part] = [Equation(analysis.model.written), Facts(facts)]
    parts.append(Table([header[i] for i in shown], cells + [["..."] * len(shown)] * (count > SHOWN_ROWS), labels=0))
    return Document("Design matrix", parts + [Items(notes)] * bool(notes))
