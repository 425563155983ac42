"""What every source of data becomes: chosen columns as float64, visited block by block."""

import bisect
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from linchk.data.parallel import in_order, progress
from linchk.errors import DataError

Array = NDArray[np.float64]
T = TypeVar("T")
BLOCK_ROWS = 65_536
STACKED_CELLS = 1 << 22


def stacked_rows(width: int) -> int:
    """How many rows of a matrix are filled at a time."""
    return min(BLOCK_ROWS, STACKED_CELLS // width + 1)


@dataclass(frozen=True)
class Column:
    """How a column's cells became numbers. A fitted model keeps this, to read new rows the same way."""

    levels: tuple[str, ...] | None = None
    """Of a category, in sorted order; the numbers are positions in this tuple."""
    origin: str | None = None
    """Of dates, in ISO form; the numbers are days since then."""
    unit: str | None = None
    """A unit or currency sign that the cells shared."""


@dataclass(frozen=True)
class Selection:
    columns: Mapping[str, str]
    """The header of each column, under the key that it is to have in blocks."""
    categories: Collection[str] = ()
    """Columns to read as categories even if they hold numbers."""
    like: Mapping[str, Column] = field(default_factory=dict)
    """Columns to read as an earlier table's were."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows. A missing value is NaN. The arrays may be the user's own, so they are never written to."""

    values: Mapping[str, Array]
    start: int
    size: int

    def pieces(self, size: int) -> Iterator["Block"]:
        for start in range(0, self.size, size):
            values = {name: column[start : start + size] for name, column in self.values.items()}
            yield Block(values, self.start + start, min(size, self.size - start))


@dataclass(frozen=True)
class RowNumbers:
    """Names a row by its position among the data. A file's rows are numbered as a spreadsheet would show them."""

    first: int = 1
    skipped: Sequence[int] = ()

    def __call__(self, position: int) -> str:
        row = self.first + position
        return f"row {row + bisect.bisect_right(range(len(self.skipped)), row, key=lambda i: self.skipped[i] - i)}"


class Rows(ABC):
    place = RowNumbers()
    columns: Mapping[str, Column]
    count: int
    notes: tuple[str, ...] = ()
    """Choices made in reading that the user should see."""

    @abstractmethod
    def map(self, work: Callable[[Block], T], most_rows: int = BLOCK_ROWS) -> Iterator[T]:
        """Apply `work` to every block, in parallel where that pays, and give the results in order."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.map(summarise))

    def stack(self, fill: Callable[[Block, Array], None], width: int) -> Any:
        """A matrix of `width` columns. `fill` writes a block's part of it, one column to a row of its argument."""
        matrix = np.empty((width, self.count))
        for _ in self.map(
            lambda block: fill(block, matrix[:, block.start : block.start + block.size]), stacked_rows(width)
        ):
            pass
        return matrix.T


class LocalRows(Rows):
    @abstractmethod
    def blocks(self) -> Iterator[Block]: ...

    def map(self, work: Callable[[Block], T], most_rows: int = BLOCK_ROWS) -> Iterator[T]:
        blocks = (piece for block in self.blocks() for piece in block.pieces(most_rows))
        if self.count <= BLOCK_ROWS:
            yield from map(work, blocks)
            return
        report = progress.get()
        for done, result in in_order(lambda block: (block.start + block.size, work(block)), blocks):
            report("Computing", done / self.count)
            yield result


class ArrayRows(LocalRows):
    def __init__(self, values: Mapping[str, Array], count: int, columns: Mapping[str, Column]) -> None:
        self.values, self.count, self.columns = values, count, columns

    def blocks(self) -> Iterator[Block]:
        return Block(self.values, 0, self.count).pieces(BLOCK_ROWS)


class Table(ABC):
    header: Sequence[str]

    def select(self, selection: Selection) -> Rows:
        for name in selection.columns.values():
            if self.header.count(name) > 1:
                raise DataError(f"The table has two columns named {name}.", "Rename one of them.")
        rows = self._read(selection)
        if not rows.count:
            raise DataError("The table has no rows of data.", "Check the file, and the sheet if it is a workbook.")
        return rows

    @abstractmethod
    def _read(self, selection: Selection) -> Rows: ...
