"""A sheet of an Excel or OpenDocument workbook."""

import datetime
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import Any, BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from linchk.data.header import SEARCHED_ROWS, best_header
from linchk.errors import DataError


class Workbook:
    european = False

    def __init__(self, stream: BinaryIO, words: Collection[str], sheet: str | int | None) -> None:
        try:
            book = CalamineWorkbook.from_filelike(stream)
            names = [_named(book.sheet_names, sheet)] if sheet is not None else book.sheet_names
            sheets = {name: _sheet(book, name) for name in names}
        except (CalamineError, OSError):
            raise DataError(
                "The file is not a workbook that can be opened.", "Save it again, without a password."
            ) from None
        heads = {
            name: found.to_python(skip_empty_area=False, nrows=SEARCHED_ROWS) for name, (found, _) in sheets.items()
        }
        scores = {
            name: best_header([[_text(cell) for cell in row] for row in rows], words) for name, rows in heads.items()
        }
        ranked = sorted(scores, key=lambda name: scores[name][0], reverse=True)
        if not ranked:
            raise DataError("The workbook has no sheets.", "Save it again.")
        rivals = [name for name in ranked if scores[name][0][0] == scores[ranked[0]][0][0] > 0]
        if len(rivals) > 1:
            raise DataError(
                f"The sheets {', '.join(rivals)} match the formula equally well.", "Choose one with --sheet."
            )
        position = scores[ranked[0]][1]
        chosen, merged = sheets[ranked[0]]
        rows = chosen.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in merged:  # a cell merged down a column holds its value in each of the rows
            for row in rows[top + 1 : bottom + 1] if top > position else ():
                row[left : left + 1] = rows[top][left : left + 1]
        self.header = [" ".join(_text(cell).split()) for cell in rows[position]] if rows else []
        self.first_row = position + 2
        self._rows = rows[position + 1 :]

    def chunks(self, used: Sequence[int], plain: Collection[int]) -> Iterator[pl.DataFrame]:
        if self._rows:
            yield pl.DataFrame({f"c{i}": _series(cells) for i, cells in enumerate(zip(*self._rows, strict=True))})


def _sheet(book: CalamineWorkbook, name: str) -> tuple[CalamineSheet, list[Any]]:
    """With its merged ranges, which cannot be had from OpenDocument files."""
    try:
        return (sheet := book.get_sheet_by_name(name, load_merged_cells=True)), sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _named(names: list[str], sheet: str | int) -> str:
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise DataError(f"The workbook has no sheet {sheet}.", f"Its sheets are {', '.join(names)}, or 1 to {len(names)}.")


def _series(cells: Sequence[Any]) -> pl.Series:
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pl.Series([None if cell == "" else float(cell) for cell in cells], dtype=pl.Float64)
    return pl.Series([_text(cell) or None for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if not isinstance(cell, float):
        return str(cell)
    # A true number among text is written without a decimal mark, so that it has one reading.
    sign, digits, exponent = Decimal(repr(cell)).as_tuple()
    return str(int(cell)) if cell.is_integer() else f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
