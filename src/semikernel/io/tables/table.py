"""Rows of a table file, with every cell as it was."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, find_column
from semikernel.io.tables.decimals import with_decimal_point

MAX_COLUMNS = 50_000
MAX_CELL_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class ReadOptions:
    """What to assume about a file, where it should not be detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    #: Counted from 1, as a spreadsheet does.
    header_row: int | None = None
    sheet: str | None = None
    quotes: bool = True


@dataclass(frozen=True)
class Source:
    """How a file was written, so that its rows can be written back the same way."""

    name: str
    format: Literal["text", "workbook", "parquet", "folder"]
    #: The column names as written, which may be empty or repeat.
    header: Sequence[str]
    separator: str = ","
    decimal: str = "."
    newline: str = "\n"
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if len(self.header) > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(self.header):,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Check that rows and columns are not swapped, or remove some columns."
            )

    @property
    def names(self) -> list[str]:
        """The header with a different name for each column."""
        names: dict[str, None] = {}
        for position, written in enumerate(self.header):
            name = written.strip() or f"Unnamed: {position}"
            while name in names:
                name = f"{name}.{position}"
            names[name] = None
        return list(names)


@dataclass(frozen=True)
class Table:
    """Some or all rows of a file."""

    source: Source
    #: Text, with null for an empty cell; only Parquet has other types.
    cells: pa.Table
    #: Where each row stands in the file, as a spreadsheet counts.
    row_numbers: Array
    #: A workbook's cells with their own types, which may differ within a column.
    typed_cells: Array | None = None
    #: Totals and notes below these rows.
    footer: Self | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    @classmethod
    def join(cls, chunks: Iterable[Self]) -> Self:
        first, *_ = chunks = list(chunks)
        typed = [chunk.typed_cells for chunk in chunks if chunk.typed_cells is not None]
        return cls(
            first.source,
            pa.concat_tables(chunk.cells for chunk in chunks),
            np.concatenate([chunk.row_numbers for chunk in chunks]),
            np.vstack(typed) if typed else None,
            chunks[-1].footer,
        )

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            cells=self.cells.take(pa.array(rows, pa.int64())),
            row_numbers=self.row_numbers[rows],
            typed_cells=None if self.typed_cells is None else self.typed_cells[rows],
            footer=None,
        )

    def has(self, name: str) -> bool:
        return bool(columns_like(name, self.cells.column_names))

    def find(self, name: str) -> str:
        """The column that the user means by `name`."""
        found = find_column(name, self.cells.column_names)
        if [written.strip() for written in self.source.header].count(found) > 1:
            raise InputError(f"{self.source.name} has two columns {found!r}. Rename one of them.")
        return found

    def features(self, *without: str | None) -> pd.DataFrame:
        """The frame to give a model: all columns but `without`, with decimal points."""
        cells = self.cells.drop_columns(
            [name for name in without if name in self.cells.schema.names]
        )
        if self.source.decimal == ",":
            cells = pa.table([*map(with_decimal_point, cells.columns)], names=cells.column_names)
        return cells.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
