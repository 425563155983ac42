"""The design matrix: one column for each basis function."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linchk.data import Array, Rows
from linchk.design.binding import no_complete_row
from linchk.design.domain import dropped_note, missing_positions
from linchk.design.features import Features, features_for, label
from linchk.errors import import_extra
from linchk.formula import Names
from linchk.report import Reportable
from linchk.report.document import Block as Part
from linchk.report.document import Document, Equation, Facts, Items, Line, Table, listing
from linchk.report.maths import arrange

SHOWN_ROWS, SHOWN_COLUMNS = 8, 10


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
            np.flatnonzero(missing) if isinstance(matrix, np.ndarray) else missing_positions(rows)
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
