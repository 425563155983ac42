"""Rows that are not observations: blank lines, remarks, units, and totals or means of the rows above."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linchk.data.cells import Place, cleaned
from linchk.data.numbers import CELL, read_numbers
from linchk.data.rows import Array
from linchk.errors import DataError

TOTAL = r"(?i)^\s*((grand |sub-? ?)?totals?\b|.* totals?:?\s*$|(sum|summe|gesamt|somme|totale|all)\W*$)"
STATISTIC = r"(?i)^\s*(mean|average|avg|mittelwert|median|std\.? ?(dev)?|sd|stdev|min|max|count)\W*$"
REMARK = r"^\s*(#|[^\W\d].*[ :])"
# Cells are rounded for display, and a total is rounded once more.
TOLERANCE = 2e-3
LAST_ROWS = 3


def blank_rows(frame: pl.DataFrame) -> NDArray[np.bool_]:
    """Rows that hold nothing but rules, a comment, or a remark in the first cell."""
    numeric = [dtype.is_numeric() for dtype in frame.dtypes]
    empty = [
        pl.nth(i).is_null() if is_number else pl.nth(i).str.contains(r"^\s*(:?[-=]{3,}:?|```)?\s*$").fill_null(True)
        for i, is_number in enumerate(numeric)
    ]
    first = pl.lit("") if numeric[0] else pl.first()
    comment = first.str.starts_with("# ").fill_null(False)
    # Most chunks have no such row, which their last column shows at little cost.
    if not frame.select((empty[-1] | comment).any()).item():
        return np.zeros(len(frame), bool)
    remark = first.str.contains(REMARK) if frame.width > 1 else False
    return frame.select(pl.all_horizontal(empty[0] | remark, *empty[1:]) | comment).to_series().to_numpy()


def starts_with_units(frame: pl.DataFrame) -> bool:
    """Whether the first row has no number above any column of numbers, and words above two or more."""
    texts = [cleaned(cells) for cells in frame.head(20).get_columns() if cells.dtype == pl.String]
    tops = pl.Series(
        [cells[0] for cells in texts if cells[1:].str.contains(CELL).sum() > len(cells) / 2], dtype=pl.String
    )
    return tops.count() > 1 and not tops.str.contains(CELL).any()


class Totals:
    """Checks each row that is labelled as a summary against the running sums of the rows above."""

    def __init__(self, width: int) -> None:
        self.notes: list[str] = []
        # Sums and counts: of every row so far, and of those since the last summary.
        self._sums, self._counts = np.zeros((2, width)), np.zeros((2, width))
        self._last: Array = np.full(width, np.nan)
        self._unexplained: tuple[str, str] | None = None

    def find(self, frame: pl.DataFrame, used: Sequence[pl.Series], mark: str, place: Place) -> NDArray[np.bool_]:
        found = np.zeros(len(frame), bool)
        labels = _labels(frame)
        if not labels:
            return found
        numbers = np.array([_numbers(cells, mark) for cells in used]).reshape(len(used), len(frame))
        sums, counts, start = self._sums.copy(), self._counts.copy(), 0
        for row, (label, is_total) in sorted(labels.items()):
            sums += np.nansum(numbers[:, start:row], axis=1)
            counts += np.isfinite(numbers[:, start:row]).sum(axis=1)
            follows_summary = start == row > 0 and found[row - 1]
            values, given = numbers[:, row], np.isfinite(numbers[:, row])
            adds_up = (_close(sums, values) & (counts > 1)).any()
            averages = (
                given.any()
                and (_close(sums / np.maximum(counts, 1), values) & (counts > 1))[:, given].all(axis=1).any()
            )
            found[row] = follows_summary or (adds_up if is_total else averages and row >= len(frame) - 2 * LAST_ROWS)
            start = row + 1 if found[row] else row
            if found[row]:
                self.notes.append(f'Left out {place(row)}, "{label}", which sums up the rows above it.')
                sums[1], counts[1] = 0, 0
            elif is_total and row == len(frame) - 1 and len(labels) == 1 and given.any():
                self._unexplained = place(row), label
            elif (is_total or row >= len(frame) - LAST_ROWS) and len(labels) <= LAST_ROWS and all(c[row] for c in used):
                self.notes.append(
                    f'Kept {place(row)} as data: it is labelled "{label}", but does not sum up the others.'
                )
        return found

    def add(self, values: Sequence[Array]) -> None:
        """Take in rows that are data."""
        self._sums += [np.nansum(column) for column in values]
        self._counts += [len(column) - np.isnan(column).sum() for column in values]
        self._last = np.array([column[-1] for column in values])

    def finish(self, last_place: str) -> None:
        hint = "Delete the row if it is a total. If it is data, move it up."
        if self._unexplained and self._unexplained[0] == last_place:
            raise DataError(f'The last row, {last_place}, is labelled "{self._unexplained[1]}".', hint)
        given = np.isfinite(self._last) & (self._last != 0)
        sums_up = np.isclose(self._sums[0] / 2, self._last, rtol=TOLERANCE / 20, atol=0) & (self._counts[0] > 4)
        if given.sum() > 1 and sums_up[given].sum() >= max(2, given.sum() - 1):
            raise DataError(f"The last row, {last_place}, is the sum of the rows above it.", hint)


def _close(expected: Array, values: Array) -> NDArray[np.bool_]:
    return np.asarray(np.isclose(expected, values, rtol=TOLERANCE, atol=0) & (values != 0))


def _labels(frame: pl.DataFrame) -> dict[int, tuple[str, bool]]:
    """Each row labelled as a summary, and whether as a total. Labels sit in the first columns or the last rows."""
    labels = {}
    for position, cells in enumerate(frame.get_columns()):
        start = 0 if position < 2 else max(0, len(cells) - 2 * LAST_ROWS)
        cells = cells[start:]
        if cells.dtype == pl.String and (cells.max() or "") >= "A":  # type: ignore[operator]
            for pattern, rows in ((STATISTIC, 2 * LAST_ROWS), (TOTAL, len(cells))):
                for row in cells.str.contains(pattern).arg_true():
                    if row >= len(cells) - rows and (pattern == TOTAL or (frame[:, position] == cells[row]).sum() == 1):
                        labels[start + row] = cells[row].strip()[:40], pattern == TOTAL
    return labels


def _numbers(cells: pl.Series, mark: str) -> Array:
    return (
        read_numbers(cells.str.strip_chars(), mark)[0] if cells.dtype == pl.String else cells.cast(pl.Float64)
    ).to_numpy()
