"""Rows of a table file, with every cell as it was."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, find_column
from semikernel.io.options import ReadOptions
from semikernel.io.tables.decimals import with_decimal_point
from semikernel.io.tables.nested import Field, as_records

Row = Sequence[str]

MAX_COLUMNS = 50_000
MAX_CELL_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Source:
    """How a file was written, so that its rows can be written back the same way."""

    name: str
    format: Literal["text", "json", "workbook", "parquet", "folder"]
    #: The column names as written, which may be empty or repeat.
    header: Sequence[str]
    separator: str = ","
    decimal: str = "."
    newline: str = "\n"
    encoding: str = "utf-8"
    #: Whether the encoding is a guess, under which some letters may be others.
    is_guessed: bool = False
    #: Whether its empty rows are blank lines, without separators.
    has_blank_lines: bool = False
    #: For each key of JSON that holds objects, their fields.
    fields: Mapping[str, Sequence[Field]] = field(default_factory=dict)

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

    @property
    def batch_options(self) -> ReadOptions:
        """How to read rows that were copied from this file, which may be too few to tell."""
        is_unicode = self.encoding.startswith("utf")
        return ReadOptions(decimal=self.decimal, code_page=None if is_unicode else self.encoding)


@dataclass(frozen=True)
class Table:
    """Some or all rows of a file."""

    source: Source
    #: Text, with null for an empty cell; only Parquet has other types.
    cells: pa.Table
    #: Where each row stands in the file, as a spreadsheet counts.
    row_numbers: Array
    #: The cells of a workbook or of JSON with their own types, which may differ within a column.
    typed_cells: Array | None = None
    #: The rows among these that are not data, such as units, totals and notes.
    asides: Self | None = None
    #: The rows above the header, in the first piece of a file.
    title: Sequence[Sequence[Any]] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def last_row_number(self) -> int:
        return max(int(rows.row_numbers[-1]) for rows in (self, self.asides) if rows)

    @property
    def is_empty(self) -> Array:
        """Which rows are just space. Only a sheet has such: a record without values is data."""
        rows = np.arange(len(self) if self.source.format in ("text", "workbook") else 0)
        for position in range(self.cells.num_columns):
            if not len(rows):
                break
            cells = self.cells[position].take(rows) if position else self.cells[0]
            rows = rows[pc.utf8_is_space(cells).fill_null(True).to_numpy()]
        is_empty = np.zeros(len(self), bool)
        is_empty[rows] = True
        return is_empty

    @property
    def title_lines(self) -> list[str]:
        """The title, for formats that have no rows above the header."""
        lines = (", ".join(str(cell) for cell in row if cell != "") for row in self.title)
        return [line for line in lines if line.strip()]

    @classmethod
    def join(cls, chunks: Iterable[Self]) -> Self:
        first, *_ = chunks = list(chunks)
        typed = [chunk.typed_cells for chunk in chunks if chunk.typed_cells is not None]
        asides = [chunk.asides for chunk in chunks if chunk.asides]
        return cls(
            chunks[-1].source,  # the decimal mark may show only late
            pa.concat_tables(chunk.cells for chunk in chunks),
            np.concatenate([chunk.row_numbers for chunk in chunks]),
            np.vstack(typed) if typed else None,
            cls.join(asides) if asides else None,
            first.title,
        )

    def take(self, rows: Array) -> Self:
        """These rows alone, without title and asides."""
        return type(self)(
            self.source,
            self.cells.take(pa.array(rows, pa.int64())),
            self.row_numbers[rows],
            None if self.typed_cells is None else self.typed_cells[rows],
        )

    def split(self, row_number: int) -> tuple[Self, Self]:
        """What stands in the file up to that row, and what stands below it, asides included."""
        cut = int(np.searchsorted(self.row_numbers, row_number, "right"))
        above, below = self.asides.split(row_number) if self.asides else (None, None)

        def part(rows: slice, asides: Self | None, title: Sequence[Sequence[Any]]) -> Self:
            typed = None if self.typed_cells is None else self.typed_cells[rows]
            numbers = self.row_numbers[rows]
            return type(self)(self.source, self.cells[rows], numbers, typed, asides, title)

        return part(slice(cut), above, self.title), part(slice(cut, None), below, ())

    def after(self, row_number: int) -> Self:
        return self.split(row_number)[1]

    def has(self, name: str) -> bool:
        return bool(columns_like(name, self.cells.column_names))

    def find(self, name: str) -> str:
        """The column that the user means by `name`."""
        found = find_column(name, self.cells.column_names)
        if [written.strip() for written in self.source.header].count(found) > 1:
            raise InputError(f"{self.source.name} has two columns {found!r}. Rename one of them.")
        return found

    def features(self, *without: str | None) -> pd.DataFrame:
        """The frame to give a model: `plain` cells, with a column for each field of a record."""
        cells = self.plain(*without)
        for key, fields in self.source.fields.items():
            if key in cells.schema.names and self.typed_cells is not None:
                records = as_records(self.typed_cells[:, self.source.header.index(key)], fields)
                cells = cells.set_column(cells.schema.get_field_index(key), key, records)
        while any(pa.types.is_struct(kind) for kind in cells.schema.types):
            cells = cells.flatten()
        cells = cells.rename_columns(Source("", "json", cells.column_names).names)
        return cells.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)

    def plain(self, *without: str | None) -> pa.Table:
        """All columns but `without`, with decimal points."""
        cells = self.cells.drop_columns(
            [name for name in without if name in self.cells.schema.names]
        )
        if self.source.decimal == ",":
            return pa.table([*map(with_decimal_point, cells.columns)], names=cells.column_names)
        return cells
