"""Tables already in memory: a mapping of arrays, or any frame that narwhals knows. Unused columns are not touched."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linchk.data.rows import Array, ArrayRows, Column, Rows, Selection, Table
from linchk.errors import DataError

CATEGORIES = ("categor", "enum")
"""How the names of the dtypes for a category begin."""


class MemoryTable(Table):
    def __init__(self, data: Any) -> None:
        self._data: Any = data if isinstance(data, Mapping) else _frame(data)
        keys = list(self._data if isinstance(self._data, Mapping) else self._data.collect_schema())
        self.header = [str(key) for key in keys]
        self._keys = dict(zip(self.header, keys, strict=True))

    def _read(self, selection: Selection) -> Rows:
        # A formula with no columns still needs to know how many rows there are.
        keys = {name: self._keys[header] for name, header in selection.columns.items()}
        keys = keys or dict(itertools.islice(self._keys.items(), 1))
        if isinstance(self._data, Mapping):
            series = {name: self._data[key] for name, key in keys.items()}
            arrays = _same_length({name: _array(str(keys[name]), cells) for name, cells in series.items()})
        else:
            lazy = not hasattr(self._data, "get_column")
            frame = self._data.select(list(set(keys.values()))).collect() if lazy else self._data
            series = {name: frame.get_column(key) for name, key in keys.items()}
            arrays = {name: _array(str(keys[name]), _from_series(cells)) for name, cells in series.items()}
        declared = [n for n, cells in series.items() if str(getattr(cells, "dtype", "")).lower().startswith(CATEGORIES)]
        selection = replace(selection, categories={*selection.categories, *declared})
        count = max(map(len, arrays.values()), default=0)
        arrays = {name: arrays[name] for name in selection.columns}
        coded = selection.categories or any(c.levels is not None or c.origin for c in selection.like.values())
        if not coded and all(array.dtype.kind in "fiub" for array in arrays.values()):
            values: dict[str, Array] = {name: array.astype(np.float64, copy=False) for name, array in arrays.items()}
            return ArrayRows(values, count, {name: selection.like.get(name, Column()) for name in values})
        return _converted(arrays, count, selection)


def _frame(data: Any) -> Any:
    import narwhals as nw

    try:
        return nw.from_native(data)
    except TypeError:
        hint = "Give a file's path, a mapping of column names to arrays, or a pandas, polars, Arrow or Dask frame."
        raise DataError(f"Cannot read a table from {type(data).__name__}.", hint) from None
    except nw.exceptions.DuplicateError:
        raise DataError("The frame has two columns with one name.", "Rename one of them.") from None


def _from_series(cells: Any) -> np.ndarray[Any, Any]:
    import narwhals as nw

    if cells.dtype.is_numeric():
        return np.asarray(cells.cast(nw.Float64).to_numpy(), np.float64)
    if cells.dtype == nw.Datetime and cells.dtype.time_zone:
        cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return np.asarray(cells.to_numpy())


def _array(name: str, cells: Any) -> np.ndarray[Any, Any]:
    try:
        array = np.atleast_1d(
            np.ma.filled(cells.astype(float), np.nan) if np.ma.isMaskedArray(cells) else np.asarray(cells)
        )
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim != 1 or array.dtype.kind in "cV":
        raise DataError(f"Column {name} is not a flat list of real numbers or text.", "Give one value a row.")
    return array


def _same_length(arrays: dict[str, np.ndarray[Any, Any]]) -> dict[str, np.ndarray[Any, Any]]:
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise DataError(f"The columns differ in length: {listed}.", "Give every column one value a row.")
    return arrays


def _converted(arrays: dict[str, np.ndarray[Any, Any]], count: int, selection: Selection) -> Rows:
    import polars as pl

    from linchk.data.intake import Intake

    def series(array: np.ndarray[Any, Any]) -> pl.Series:
        if array.dtype.kind in "Mm":
            return pl.Series(
                array.astype("datetime64[us]") if array.dtype.kind == "M" else array / np.timedelta64(1, "D")
            )
        if array.dtype.kind in "fiubU":
            return pl.Series(array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array)
        cells = array.tolist()
        if all(isinstance(cell, int | float | None) and not isinstance(cell, bool) for cell in cells):
            return pl.Series(array.astype(np.float64))
        return pl.Series([None if cell is None or str(cell) == "NaT" else str(cell) for cell in cells], dtype=pl.String)

    intake, chunk = Intake(selection), {name: series(array) for name, array in arrays.items()}
    rows = ArrayRows({}, count, {})
    values = intake.read(chunk, intake.mark(chunk, (), rows.place), rows.place)
    durations = {
        name: Column(unit="days")
        for name, array in arrays.items()
        if array.dtype.kind == "m" and name not in selection.categories
    }
    rows.columns = intake.columns() | {name: selection.like.get(name, days) for name, days in durations.items()}
    rows.values = intake.finished(values, rows.columns)
    return rows
