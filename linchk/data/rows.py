"""What every source of data becomes: chosen columns as float64, visited block by block."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
T = TypeVar("T")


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
class Block:
    """Consecutive rows. A missing value is NaN. The arrays may be the user's own, so they are never written to."""

    values: Mapping[str, Array]
    start: int
    size: int


class Rows(ABC):
    columns: Mapping[str, Column]
    count: int
    notes: tuple[str, ...]
    """Choices made in reading that the user should see."""

    @abstractmethod
    def map(self, work: Callable[[Block], T]) -> Iterator[T]:
        """Apply `work` to every block, in parallel where that pays, and give the results in order."""

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.map(summarise))

    def place(self, index: int) -> str:
        """Where the row at this position is, in the user's terms."""
        return f"row {index + 1}"
