"""One column's cells, chunk by chunk, to numbers. The first cells settle whether it holds numbers, dates or levels."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl

from linchk.data import dates
from linchk.data.numbers import CELL, CLOCK, read_numbers
from linchk.data.rows import Array, Column
from linchk.errors import DataError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "<na>")
TRUTH_LEVELS = {spelling: spelling.lower() for spelling in ("True", "TRUE", "False", "FALSE")}
MOST_LEVELS = 2_000
Place = Callable[[int], str]


def cleaned(cells: pl.Series) -> pl.Series:
    """Without outer spaces, and with every spelling of "missing" as null."""
    text = pl.first().str.strip_chars()
    return cells.to_frame().select(pl.when(~text.str.to_lowercase().is_in(MISSING)).then(text)).to_series()


class Cells:
    def __init__(self, name: str, category: bool, like: Column | None) -> None:
        self.name, self.like = name, like
        self.kind: Literal["number", "date", "level"] | None = "level" if category else None
        if like:
            self.kind = "level" if like.levels is not None else "date" if like.origin else "number"
        self.unit: str | None = None
        self.codes: dict[str, int] = {level: i for i, level in enumerate(like.levels or ())} if like else {}
        self._day_format: str | None = None

    def read(self, cells: pl.Series, mark: str, place: Place) -> Array:
        """Levels come back as codes in order of first sight, and dates as days since 1970."""
        if cells.null_count() == len(cells):
            return np.full(len(cells), np.nan)
        if self.kind == "level" or (cells.dtype != pl.String and not (cells.dtype.is_numeric() or _is_time(cells))):
            cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
            cells = cells.cast(pl.String)
        if cells.dtype != pl.String:
            return self._typed(cells)
        if self.kind in (None, "number") and mark == "." and not self.unit:
            plain = cells.cast(pl.Float64, strict=False)
            if plain.null_count() == cells.null_count():
                self.kind, self.unit = "number", ""
                return plain.to_numpy()
        cells = cleaned(cells)
        if cells.null_count() == len(cells):
            return np.full(len(cells), np.nan)
        truth = cells.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
        if self.kind in (None, "number") and truth.null_count() == cells.null_count():
            return self._typed(truth)
        self.kind = self.kind or _kind(cells)
        if self.kind == "level":
            return self._levels(cells)
        values = self._dates(cells, place) if self.kind == "date" else self._numbers(cells, mark, place)
        return values.to_numpy()

    def _typed(self, cells: pl.Series) -> Array:
        kind: Literal["number", "date"] = "date" if _is_time(cells) else "number"
        if self.kind not in (None, kind):
            raise DataError(
                f"Column {self.name} holds {kind}s where {self.kind}s were expected.", f"Give it {self.kind}s."
            )
        self.kind = kind
        numbers = cells.dt.timestamp("us") / dates.MICROSECONDS_A_DAY if kind == "date" else cells.cast(pl.Float64)
        return numbers.to_numpy()

    def _refuse(self, bad: pl.Series, cells: pl.Series, place: Place, what: str, hint: str) -> None:
        if len(found := bad.arg_true()):
            raise DataError(f'Column {self.name}, {place(found[0])}: "{cells[found[0]][:60]}" {what}.', hint)

    def _numbers(self, cells: pl.Series, mark: str, place: Place) -> pl.Series:
        values, units = read_numbers(cells, mark)
        hint = f'Correct it, or leave it empty if it is missing. The table\'s decimal mark is "{mark}".'
        self._refuse(values.is_null() & cells.is_not_null(), cells, place, "is not a number", hint)
        if self.unit is None:
            self.unit = units.drop_nulls().mode().sort()[0]
        shared = f"are in {self.unit}" if self.unit else "have no unit"
        hint = f"Use one unit throughout. If the column is a category, write a parameter as b[{self.name}]."
        self._refuse(units != self.unit, cells, place, f"differs from the other cells, which {shared}", hint)
        if self.like and self.unit and self.unit != self.like.unit and f"({self.unit})" not in self.name:
            fitted = f"in {self.like.unit}" if self.like.unit else "as bare numbers"
            raise DataError(f"Column {self.name} is in {self.unit}, but was fitted {fitted}.", "Convert it to match.")
        return values

    def _dates(self, cells: pl.Series, place: Place) -> pl.Series:
        hint = "Write dates as 2024-01-31."
        if self._day_format is None:
            self._day_format, *rivals = dates.best_formats(cells)
            if rivals:
                self._refuse(cells.is_not_null(), cells, place, "may have the day or the month first", hint)
        days = dates.read_dates(cells, self._day_format)
        self._refuse(days.is_null() & cells.is_not_null(), cells, place, "is not a date like the others", hint)
        return days

    def _levels(self, cells: pl.Series) -> Array:
        labels = cells.str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "${1}").replace(TRUTH_LEVELS)
        for label in labels.drop_nulls().unique(maintain_order=True).head(MOST_LEVELS + 1):
            self.codes.setdefault(label, len(self.codes))
        if len(self.codes) > MOST_LEVELS:
            raise DataError(
                f"Column {self.name} holds text, with over {MOST_LEVELS:,} levels.", "Merge some, or use numbers."
            )
        return labels.replace_strict(self.codes, default=math.nan, return_dtype=pl.Float64).to_numpy()


def _is_time(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime)


def _kind(cells: pl.Series) -> Literal["number", "date", "level"]:
    half = cells.count() / 2
    if cells.str.contains(dates.LOOKS_LIKE_DATE).sum() >= half:
        return "date"
    return "number" if cells.str.contains(f"{CELL}|{CLOCK}").sum() >= half else "level"
