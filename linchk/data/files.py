"""A file is parsed once, and its numbers are spooled to a temporary file, so that memory does not grow with it."""

import io
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Collection, Iterator, Sequence
from typing import Any, BinaryIO, Protocol, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linchk.data.cells import Place
from linchk.data.delimited import Delimited
from linchk.data.intake import Intake
from linchk.data.parquet import Parquet
from linchk.data.rows import BLOCK_ROWS, Array, Block, LocalRows, RowNumbers, Rows, Selection, Table
from linchk.data.totals import Totals, blank_rows, starts_with_units
from linchk.data.workbook import Workbook
from linchk.errors import DataError

IN_MEMORY_BYTES = 1 << 24
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MOST_NOTES = 5


class Source(Protocol):
    header: list[str]
    first_row: int
    european: bool

    def chunks(self, used: Sequence[int], plain: Collection[int]) -> Iterator[pl.DataFrame]:
        """Column i of the header is named `c{i}`. `plain` is kept up to date with those that held bare numbers."""


class FileTable(Table):
    def __init__(
        self, file: str | os.PathLike[str] | BinaryIO, words: Collection[str], sheet: str | int | None
    ) -> None:
        stream = _opened(file)
        weakref.finalize(self, stream.close)
        signature = stream.read(4)
        stream.seek(0)
        self._source: Source
        if signature in WORKBOOK_SIGNATURES:
            self._source = Workbook(stream, words, sheet)
        elif sheet is not None:
            raise DataError("A sheet was named, but the file is not a workbook.", "Leave out the sheet.")
        else:
            self._source = Parquet(stream) if signature == b"PAR1" else Delimited(stream, words)
        self.header = self._source.header
        if not any(self.header):
            raise DataError("The file is empty.", "It needs a row of column names, and rows of data below.")

    def _read(self, selection: Selection) -> Rows:
        source, names = self._source, list(selection.columns)
        used = [self.header.index(header) for header in selection.columns.values()]
        intake, totals = Intake(selection, point_is_doubtful=source.european), Totals(len(used))
        rows = SpooledRows(intake, names, source.first_row)
        row = source.first_row
        plain: set[int] = set()
        for frame in source.chunks(used, plain):
            numbers = np.arange(row, row + len(frame))
            row += len(frame)
            by_hand = not isinstance(source, Parquet)
            if by_hand:
                frame, numbers = rows.without(blank_rows(frame), frame, numbers)
                if not rows.count and starts_with_units(frame):
                    totals.notes.append(f"Left out row {numbers[0]}, which holds units and no numbers.")
                    frame, numbers = rows.without(numbers == numbers[0], frame, numbers)
            chunk = {name: frame[f"c{i}"] for name, i in zip(names, used, strict=True)}
            mark = intake.mark(chunk, frame.get_columns(), _places(numbers))
            if by_hand:
                frame, numbers = rows.without(
                    totals.find(frame, list(chunk.values()), mark, _places(numbers)), frame, numbers
                )
                chunk = {name: frame[f"c{i}"] for name, i in zip(names, used, strict=True)}
            if len(frame):
                values = intake.read(chunk, mark, _places(numbers))
                rows.append(values, len(frame))
                plain.clear()
                plain.update(set(used) - {i for name, i in zip(names, used, strict=True) if not intake.is_plain(name)})
                if by_hand:
                    totals.add(list(values.values()))
        totals.finish(rows.place(rows.count - 1))
        rows.columns = intake.columns()
        more = len(totals.notes) - MOST_NOTES
        rows.notes = (*totals.notes[:MOST_NOTES], *[f"The same goes for {more} more rows."] * (more > 0))
        return rows


def _places(numbers: NDArray[np.int_]) -> Place:
    return lambda index: f"row {numbers[index]}"


def _opened(file: Any) -> BinaryIO:
    """A stream of its own that can be rewound. A path is only ever a path: never a pattern or an address."""
    try:
        if file == "-" or isinstance(file, io.IOBase):
            return _copied(sys.stdin.buffer if file == "-" else file)
        if os.path.isfile(file):
            return open(file, "rb")
        with open(file, "rb") as pipe:
            return _copied(pipe)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {file}: {getattr(error, 'strerror', error)}.", "Check the path.") from None


def _copied(stream: Any) -> BinaryIO:
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return cast(BinaryIO, copy)


class SpooledRows(LocalRows):
    def __init__(self, intake: Intake, names: Sequence[str], first_row: int) -> None:
        self.count = 0
        self._intake, self._names = intake, names
        self.place = RowNumbers(first_row)
        self._spool = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._lock = threading.Lock()
        self._sizes: list[int] = []

    def without(
        self, skipped: NDArray[np.bool_], frame: pl.DataFrame, numbers: NDArray[np.int_]
    ) -> tuple[pl.DataFrame, NDArray[np.int_]]:
        if not skipped.any():
            return frame, numbers
        self.place = RowNumbers(self.place.first, sorted([*self.place.skipped, *numbers[skipped].tolist()]))
        return frame.filter(pl.Series(~skipped)), numbers[~skipped]

    def append(self, values: dict[str, Array], size: int) -> None:
        for block in Block(values, self.count, size).pieces(BLOCK_ROWS):
            try:
                for column in block.values.values():
                    self._spool.write(np.ascontiguousarray(column).data)
            except OSError as error:
                raise DataError(
                    f"Cannot write a temporary file: {error.strerror}.", "Free some space, or set TMPDIR."
                ) from None
            self._sizes.append(block.size)
        self.count += size

    def blocks(self) -> Iterator[Block]:
        start = 0
        for size in self._sizes:
            matrix = np.empty((len(self._names), size))
            with self._lock:
                self._spool.seek(start * len(self._names) * matrix.itemsize)
                self._spool.readinto(matrix.reshape(-1).data)
            yield Block(self._intake.finished(dict(zip(self._names, matrix, strict=True)), self.columns), start, size)
            start += size
