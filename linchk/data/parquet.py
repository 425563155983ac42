"""A Parquet file, streamed in slices of the columns in use."""

from collections.abc import Collection, Iterator, Sequence
from typing import BinaryIO

import polars as pl

from linchk.data.parallel import progress
from linchk.errors import DataError

CELLS_AT_ONCE = 1 << 22


class Parquet:
    european = False
    first_row = 1

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.header = self._collect(pl.scan_parquet(stream).head(0)).columns

    def chunks(self, used: Sequence[int], plain: Collection[int]) -> Iterator[pl.DataFrame]:
        scan = pl.scan_parquet(self._stream)
        count = self._collect(scan.select(pl.len())).item()
        size = CELLS_AT_ONCE // max(1, len(used))
        for start in range(0, count, size):
            progress.get()("Reading", start / count)
            yield self._collect(
                scan.select(pl.nth(i).alias(f"c{i}") for i in sorted(set(used)) or [0]).slice(start, size)
            )

    @staticmethod
    def _collect(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise DataError("The Parquet file is damaged.", "Write it again.") from None
