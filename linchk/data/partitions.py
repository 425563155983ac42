"""A Dask DataFrame. Each partition is converted and summarised on a worker, and only summaries come back."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from linchk.data.frames import MemoryTable
from linchk.data.intake import sorted_levels
from linchk.data.parallel import one_blas_thread
from linchk.data.rows import (
    BLOCK_ROWS,
    Array,
    ArrayRows,
    Block,
    Column,
    Rows,
    Selection,
    Table,
    stacked_rows,
)
from linchk.errors import DataError, import_extra

T = TypeVar("T")


class DaskTable(Table):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.header = [str(name) for name in frame.columns]

    def _read(self, selection: Selection) -> Rows:
        chosen = [self._frame.columns[self.header.index(name)] for name in dict.fromkeys(selection.columns.values())]
        return DaskRows(self._frame[chosen or list(self._frame.columns[:1])].to_delayed(), selection)


class DaskRows(Rows):
    def __init__(self, partitions: Sequence[Any], selection: Selection) -> None:
        self._dask = import_extra("dask", "dask")
        surveys = self._dask.compute(*(self._dask.delayed(_survey)(p, _Sealed(selection)) for p in partitions))
        starts = [0, *itertools.accumulate(count for count, _ in surveys)]
        self.count = starts[-1]
        self.columns = {
            name: _merged(name, [found[name] for _, found in surveys if name in found]) for name in selection.columns
        }
        self._selection = replace(selection, like=self.columns)
        self._partitions = [
            (p, start, count) for p, start, (count, _) in zip(partitions, starts, surveys, strict=False) if count
        ]

    def _each(self, work: Callable[[Iterator[Block]], T]) -> list[Any]:
        task = _Sealed((work, self._selection))
        return [self._dask.delayed(_on_partition)(partition, start, task) for partition, start, _ in self._partitions]

    def map(self, work: Callable[[Block], T], most_rows: int = BLOCK_ROWS) -> Iterator[T]:
        for results in self._dask.compute(
            *self._each(lambda blocks: [work(piece) for block in blocks for piece in block.pieces(most_rows)])
        ):
            yield from results

    def reduce(self, summarise: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        summaries: Sequence[T] = self._dask.compute(
            *self._each(lambda blocks: functools.reduce(merge, map(summarise, blocks)))
        )
        return functools.reduce(merge, summaries)

    def stack(self, fill: Callable[[Block, Array], None], width: int) -> Any:
        def matrix(blocks: Iterator[Block]) -> Array:
            parts = []
            for block in (piece for whole in blocks for piece in whole.pieces(stacked_rows(width))):
                parts.append(np.empty((width, block.size)))
                fill(block, parts[-1])
            return np.hstack(parts).T

        arrays = import_extra("dask.array", "dask")
        pieces = zip(self._each(matrix), self._partitions, strict=True)
        return arrays.concatenate(
            [arrays.from_delayed(piece, (count, width), float) for piece, (_, _, count) in pieces]
        )


class _Sealed:
    """Dask would otherwise search an argument for tasks, and rebuild any dataclass that it finds."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _survey(partition: Any, selection: _Sealed) -> tuple[int, dict[str, Column]]:
    if not len(partition):
        return 0, {}
    rows = MemoryTable(partition).select(selection.content)
    assert isinstance(rows, ArrayRows)
    return rows.count, {name: column for name, column in rows.columns.items() if not np.isnan(rows.values[name]).all()}


def _merged(name: str, columns: list[Column]) -> Column:
    kinds = {(column.levels is None, column.origin is None, column.unit) for column in columns}
    if len(kinds) > 1:
        raise DataError(f"Column {name} holds different kinds of value in different partitions.", "Give it one type.")
    if columns and columns[0].levels is not None:
        return Column(sorted_levels({level for column in columns for level in column.levels or ()}))
    return min(columns, key=lambda column: column.origin or "", default=Column())


def _on_partition(partition: Any, start: int, task: _Sealed) -> Any:
    work, selection = task.content
    rows = MemoryTable(partition).select(selection)
    assert isinstance(rows, ArrayRows)
    with one_blas_thread():
        return work(replace(block, start=start + block.start) for block in rows.blocks())
