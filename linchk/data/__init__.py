"""A file, a mapping, a frame or a Dask frame to named columns of numbers, visited block by block."""

import io
import os
from collections.abc import Collection
from typing import Any

from linchk.data.frames import MemoryTable
from linchk.data.rows import Array, Block, Column, RowNumbers, Rows, Selection, Table
from linchk.errors import DataError

__all__ = ["Array", "Block", "Column", "RowNumbers", "Rows", "Selection", "Table", "open_table"]


def open_table(data: Any, words: Collection[str], sheet: str | int | None = None) -> Table:
    """`words` are the names that are wanted, by which a file's header is told from the rows above it."""
    # Imported here, so that arrays in memory do not wait for polars to load.
    if isinstance(data, str | os.PathLike | io.BufferedIOBase):
        from linchk.data.files import FileTable

        return FileTable(data, words, sheet)  # type: ignore[arg-type]
    if sheet is not None:
        raise DataError("A sheet was named, but the data are not a workbook.", "Leave out the sheet.")
    if type(data).__module__.startswith("dask") and hasattr(data, "columns"):
        from linchk.data.partitions import DaskTable

        return DaskTable(data)
    return MemoryTable(data)
