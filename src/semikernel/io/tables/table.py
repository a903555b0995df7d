"""Rows of a table file, with every cell as it was."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import is_text, with_decimal_point
from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like, find_column
from semikernel.io.options import ReadOptions

Row = Sequence[str]
#: The keys that lead to a value within a record, such as ("address", "city").
Field = tuple[str, ...]

MAX_COLUMNS = 50_000
MAX_CELL_CHARACTERS = 1_000_000


def unique_names(header: Sequence[str]) -> list[str]:
    """A different name for each column of a header whose names may be empty or repeat."""
    names: dict[str, None] = {}
    for position, written in enumerate(header):
        name = written.strip() or f"Unnamed: {position}"
        while name in names:
            name = f"{name}.{position}"
        names[name] = None
    return list(names)


@dataclass(frozen=True)
class TableFile:
    """How a file was written, so that its rows can be written back the same way."""

    name: str
    #: The name of its `Format`.
    format: str
    #: The column names as written, which may be empty or repeat.
    header: Sequence[str]
    #: Whether its rows were laid out by hand, as text without types and with empty rows as space.
    is_sheet: bool = False
    #: Whether a record may leave out the keys that have no value, so that a column may be missing.
    omits_gaps: bool = False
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
        return unique_names(self.header)

    @property
    def batch_options(self) -> ReadOptions:
        """How to read rows that were copied from this file, which may be too few to tell."""
        is_unicode = self.encoding.startswith("utf")
        return ReadOptions(decimal=self.decimal, code_page=None if is_unicode else self.encoding)


@dataclass(frozen=True)
class Table:
    """Some or all rows of a file."""

    source: TableFile
    #: Text, with null for an empty cell; only Parquet has other types.
    cells: pa.Table
    #: Where each row stands in the file, as a spreadsheet counts.
    row_numbers: Array
    #: The cells of a workbook or of JSON with their own types, which may differ within a column.
    typed_cells: Array | None = None
    #: The rows among these that are not data, such as units, totals and notes.
    asides: Self | None = None
    #: The rows above the header, in the first chunk of a file.
    title: Sequence[Sequence[Any]] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def last_row_number(self) -> int:
        return max(int(rows.row_numbers[-1]) for rows in (self, self.asides) if rows)

    @property
    def is_empty(self) -> Array:
        """Which rows are just space. Only a sheet has such: a record without values is data."""
        rows = np.arange(len(self) if self.source.is_sheet else 0)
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

    def with_field(self, name: str | None) -> Self:
        """If `name` is a field of a record, as in review.topic, with a column that repeats it."""
        if not name or "." not in name:
            return self
        if self.has(name):
            return self._with_gaps_from_field(self.find(name))
        flat = self._flattened(self.cells)
        if len(found := columns_like(name, flat.column_names)) != 1:
            return self
        name, typed = found[0], self.typed_cells
        if typed is not None:
            typed = np.column_stack([typed, self._typed_field(typed, name)])
        source = replace(self.source, header=[*self.source.header, name])
        cells = self.cells.append_column(name, flat[name])
        return replace(self, source=source, cells=cells, typed_cells=typed)

    def features(self, *without: str | None) -> pd.DataFrame:
        """The frame to give a model: `plain` cells, with a column for each field of a record."""
        cells = self._flattened(self.plain(*without))
        return cells.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)

    def plain(self, *without: str | None) -> pa.Table:
        """All columns but `without`, with decimal points."""
        cells = self.cells.drop_columns(
            [name for name in without if name in self.cells.schema.names]
        )
        if self.source.decimal == ",":
            return pa.table([*map(with_decimal_point, cells.columns)], names=cells.column_names)
        return cells

    def _with_gaps_from_field(self, name: str) -> Self:
        """A batch or an export has both the field and its column, and people fill in either.

        A label that was taken back stays in the field too, but an export notes it as the original.
        """
        at, own = self.cells.schema.get_field_index(name), self.cells[name]
        others = replace(self, cells=self.cells.remove_column(at))
        if name not in (flat := others._flattened(others.cells)).column_names:
            return self
        is_new = pc.and_(own.is_null(), flat[name].is_valid())
        if self.has(original := f"{name}_original"):
            is_new = pc.and_(is_new, self.cells[original].is_null())
        if not pc.any(is_new).as_py():
            return self
        typed, rows = self.typed_cells, is_new.to_numpy()
        if typed is not None:
            typed = typed.copy()
            typed[rows, at] = self._typed_field(typed, name)[rows]
        filled = pc.if_else(is_new, flat[name], own.cast(flat[name].type))
        return replace(self, cells=self.cells.set_column(at, name, filled), typed_cells=typed)

    def _flattened(self, cells: pa.Table) -> pa.Table:
        """Some of the columns, with one for each field of their records.

        A field that the table also has as a column is left out, since that may be the target.
        """
        for key, fields in self.source.fields.items():
            if key in cells.schema.names and self.typed_cells is not None:
                records = _as_records(self.typed_cells[:, self.source.header.index(key)], fields)
                cells = cells.set_column(cells.schema.get_field_index(key), key, records)
        if not any(map(pa.types.is_struct, cells.schema.types)):
            return cells
        own, names, columns = set(self.cells.column_names), [], []
        for name, column in zip(cells.column_names, cells.columns, strict=True):
            for path, leaves in _leaves(name, column):
                if path == name or path not in own:
                    names.append(path)
                    columns.append(leaves)
        return pa.table(columns, names=unique_names(names))

    def _typed_field(self, typed: Array, name: str) -> Array:
        """The values of JSON in the field of that name."""
        paths = ((key, *keys) for key, fields in self.source.fields.items() for keys in fields)
        key, *keys = next(path for path in paths if ".".join(path) == name)
        records = typed[:, self.source.header.index(key)]
        return np.fromiter((_value_at(record, keys) for record in records), object, len(records))


def to_cells(rows: Sequence[Row], source: TableFile, first_row: int) -> pa.Table:
    """Rows as columns of text. A short row ends in empty cells; a long one is an error."""
    width = len(source.header)
    flat: list[str] = []
    for number, row in enumerate(rows, first_row):
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Row {number:,} of {source.name} has {len(row):,} cells, but the header has "
                f"{width:,}. Put quotes around cells that hold {source.separator!r}, or pass "
                "`separator=` or `header_row=`."
            )
        flat += row if len(row) == width else [*row, *[""] * width][:width]
    cells = pa.array(flat, pa.string())
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    columns = [cells.take(np.arange(column, len(flat), width)) for column in range(width)]
    return pa.table(columns, names=source.names)


def longest_cell(table: Table, limit: int) -> str | None:
    """The start of a sentence about a cell with more than `limit` characters, if there is one."""
    for name, cells in zip(table.cells.column_names, table.cells.columns, strict=True):
        if is_text(cells) and cells.nbytes > limit:
            lengths = pc.utf8_length(cells).fill_null(0).to_numpy()
            if lengths.max() > limit:
                number = table.row_numbers[lengths.argmax()]
                return f"Row {number:,} of {table.source.name} has a cell in {name!r}"
    return None


def _leaves(name: str, cells: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """A column itself, or if it holds records, each of their fields under its dotted name."""
    if not pa.types.is_struct(cells.type):
        yield name, cells
        return
    for inner, values in zip(cells.type, cells.flatten(), strict=True):
        yield from _leaves(f"{name}.{inner.name}", values)


def _as_records(values: Iterable[Any], fields: Sequence[Field]) -> pa.StructArray:
    """JSON objects with a text for each of `fields`."""
    texts = [json_texts([_value_at(value, keys) for value in values]) for keys in fields]
    return pa.StructArray.from_arrays(texts, [*map(".".join, fields)])


def _value_at(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return None if isinstance(value, dict) else value  # its own fields are other columns


def json_texts(values: list[Any]) -> pa.Array:
    """Values of JSON as a column of text."""
    texts = [(value or None) if type(value) is str else _to_text(value) for value in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # half an emoji, where a text was cut short
        return pa.array([t and t.encode(errors="backslashreplace").decode() for t in texts], "str")


def _to_text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
