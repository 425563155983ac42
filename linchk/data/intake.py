"""Reads the chosen columns together, for what only the whole table settles: decimal mark, levels and first date."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from linchk.data import dates
from linchk.data.cells import Cells, Place, cleaned
from linchk.data.numbers import decimal_mark, two_readings
from linchk.data.rows import Array, Column, Selection
from linchk.errors import DataError

FIRST_LOOK = 500


class Intake:
    def __init__(self, selection: Selection, *, point_is_doubtful: bool = False) -> None:
        """`point_is_doubtful` says that the file looks European, so that 1.234 may be a thousand and more."""
        self._point_is_doubtful = point_is_doubtful
        self._mark: str | None = None
        self._cells = {
            name: Cells(header, name in selection.categories, selection.like.get(name))
            for name, header in selection.columns.items()
        }
        self._present: dict[str, set[int]] = {name: set() for name in selection.columns}
        self._earliest: dict[str, float] = {}

    def mark(self, chunk: Mapping[str, pl.Series], others: Iterable[pl.Series], place: Place) -> str:
        text = {
            n: cells
            for n, cells in chunk.items()
            if cells.dtype == pl.String and self._cells[n].kind in (None, "number")
        }
        if self._mark is None:
            self._mark = decimal_mark(cleaned(cells.head(FIRST_LOOK)) for cells in text.values())
        if self._mark is None:
            marked = {name: cleaned(cells) for name, cells in text.items() if cells.str.contains_any([".", ","]).any()}
            beside = (cleaned(cells) for cells in others if marked and cells.dtype == pl.String)
            self._mark = decimal_mark(marked.values()) or decimal_mark(beside)
            for name, cells in marked.items() if self._mark is None else ():
                if (row := two_readings(cells, self._point_is_doubtful)) is not None:
                    cause = f'Column {name}, {place(row)}: "{cells[row]}" may have a decimal mark or a thousands mark.'
                    raise DataError(cause, "Save the file without thousands marks, or with another number of decimals.")
        return self._mark or "."

    def is_plain(self, name: str) -> bool:
        """Whether a CSV parser's own reading of the column's further numbers would be the right one."""
        return self._mark == "." and self._cells[name].unit == ""

    def read(self, chunk: Mapping[str, pl.Series], mark: str, place: Place) -> dict[str, Array]:
        values = {name: cells.read(chunk[name], mark, place) for name, cells in self._cells.items()}
        coded = [name for name, cells in self._cells.items() if cells.kind in ("level", "date")]
        complete: Any = (
            np.flatnonzero(~np.any([np.isnan(column) for column in values.values()], axis=0)) if coded else []
        )
        for name in coded if len(complete) else ():
            cells, used = self._cells[name], values[name][complete]
            if cells.kind == "date":
                self._earliest[name] = min(self._earliest.get(name, math.inf), used.min())
            elif not (cells.like and cells.like.levels):
                self._present[name].update(np.unique(used).astype(int).tolist())
            elif len(unseen := np.flatnonzero(used >= len(known := cells.like.levels))):
                level = list(cells.codes)[int(used[unseen[0]])]
                cause = (
                    f'Column {name}, {place(int(complete[unseen[0]]))}: the level "{level}" was not in the fitted data.'
                )
                raise DataError(cause, f"The known levels are {', '.join(known[:30])}{', ...' * (len(known) > 30)}.")
        return values

    def columns(self) -> dict[str, Column]:
        """A level seen only in rows with a missing value is left out, as those rows will be."""
        found = {}
        for name, cells in self._cells.items():
            levels = sorted_levels(label for label, code in cells.codes.items() if code in self._present[name])
            _refuse_lookalikes(cells.name, levels)
            origin = dates.iso(self._earliest[name]) if name in self._earliest else None
            found[name] = cells.like or Column(levels if cells.kind == "level" else None, origin, cells.unit or None)
        return found

    def finished(self, values: Mapping[str, Array], columns: Mapping[str, Column]) -> dict[str, Array]:
        """Codes as positions among the sorted levels, and dates from their origin."""
        done = dict(values)
        for name, column in columns.items():
            if column.origin:
                done[name] = values[name] - dates.from_iso(column.origin)
            elif column.levels is not None:
                position = {level: i for i, level in enumerate(column.levels)}
                lookup = np.array([*(position.get(label, np.nan) for label in self._cells[name].codes), np.nan])
                done[name] = lookup[np.nan_to_num(values[name], nan=-1).astype(int)]
        return done


def _refuse_lookalikes(name: str, levels: Sequence[str]) -> None:
    """North and north are most likely one level. AA and aa are not, nor AABB and aabb beside AaBb."""
    if any(re.search("[a-z][A-Z]", level) for level in levels):
        return
    first: dict[str, str] = {}
    for level in levels:
        plain = " ".join(unicodedata.normalize("NFKC", level).split()).rstrip(".")
        if (other := first.setdefault(plain.casefold() if len(plain) > 2 else plain, level)) != level:
            hint = "Spell them alike if they are one level, and further apart if they are two."
            raise DataError(f'Column {name} holds both "{other}" and "{level}".', hint)


def sorted_levels(labels: Iterable[str]) -> tuple[str, ...]:
    """As numbers where all of them are, and otherwise alphabetically."""
    ordered = sorted(labels, key=lambda label: (label.casefold(), label))
    numbers = pl.Series(ordered, dtype=pl.String).cast(pl.Float64, strict=False)
    return tuple(ordered if numbers.null_count() else sorted(ordered, key=float))
