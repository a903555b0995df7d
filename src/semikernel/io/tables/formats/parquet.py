"""Parquet: a file, or a folder of them as Spark, Dask, DuckDB and pandas write it."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from semikernel.core.errors import InputError
from semikernel.encoding.frames import without_views
from semikernel.io.tables.formats.base import Format, Writer
from semikernel.io.tables.formats.image_folder import is_image_name
from semikernel.io.tables.input_file import InputFile
from semikernel.io.tables.output import Added, in_file_order, output_header
from semikernel.io.tables.table import Table, TableFile, unique_names

_MAGIC = b"PAR1\x15"
_CHUNK_CELLS = 2**22
#: Row groups are gathered into parts of about this many cells.
_PART_CELLS = 2**23
_BUFFER_BYTES = 2**20
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_table_folder(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a folder of Parquet files, and not one of images."""
    files = _files(Path(path)) if Path(path).is_dir() else iter(())
    telling = (file for file in files if _is_parquet(file) or is_image_name(file.name))
    return (
        (first := next(telling, None)) is not None
        and _is_parquet(first)
        and not any(is_image_name(file.name) for file in telling)
    )


def read_parquet(file: InputFile) -> Iterator[Table]:
    parquet = _open(file.content if file.is_stored else io.BytesIO(file.content.read()))
    source = TableFile(file.name, PARQUET.name, parquet.schema_arrow.names)
    metadata = parquet.schema_arrow.metadata  # such as a pandas index
    parts = (part.rename_columns(source.names) for part in _parts(parquet))
    yield from _numbered(parts, source, metadata)


@dataclass(frozen=True)
class ParquetPart:
    """Some row groups of a file, which any process can read as rows of the whole table."""

    source: TableFile
    schema: pa.Schema
    file: Path
    #: The cells that the names of its folders give.
    values: Mapping[str, str | None]
    groups: Sequence[int]
    start: int
    n_rows: int
    #: As for `ReadOptions`.
    target: str | None = None

    def read(self) -> Iterator[Table]:
        with _open(self.file) as parquet:
            parts = map(self._conformed, _parts(parquet, self.groups))
            for chunk in _numbered(parts, self.source, self.schema.metadata, self.start):
                yield chunk.with_field(self.target)

    def _conformed(self, part: pa.Table) -> pa.Table:
        own = dict(zip(part.column_names, part.columns, strict=True))
        for name in set(self.schema.names) - own.keys():
            own[name] = pa.repeat(pa.scalar(self.values.get(name)), len(part))
        return pa.table([own[f.name].cast(f.type) for f in self.schema], names=self.source.names)


def read_parquet_folder(folder: Path, target: str | None) -> Iterator[Table]:
    """The rows of all files, in the order of their names. A folder `year=2024` gives a column."""
    for part in parquet_parts(folder, target):
        yield from part.read()


def parquet_files(path: Path) -> list[Path]:
    return sorted(
        filter(_is_parquet, _files(path) if path.is_dir() else [path]), key=_natural_order
    )


def parquet_parts(path: Path, target: str | None = None) -> list[ParquetPart]:
    """The parts of a folder of Parquet files, or of one such file. Only their footers are read."""
    if (path / "_delta_log").exists():
        raise InputError(
            f"{path} is a Delta Lake table, whose files may hold deleted rows. Export it as "
            "plain Parquet."
        )
    if not (files := parquet_files(path)):
        raise InputError(f"{path} is neither a Parquet file nor a folder of them.")
    partitions = [_partition(file.relative_to(path)) for file in files]
    schema = _common_schema(files, path)
    keys = dict.fromkeys(key for values in partitions for key in values if key not in schema.names)
    schema = pa.schema([*schema, *((key, pa.string()) for key in keys)], schema.metadata)
    source, parts, start = TableFile(str(path), PARQUET.name, schema.names), [], 0
    for file, values in zip(files, partitions, strict=True):
        footer = pyarrow.parquet.read_metadata(file)
        sizes = np.array([footer.row_group(at).num_rows for at in range(footer.num_row_groups)])
        numbers = (sizes.cumsum() - sizes) * len(schema) // _PART_CELLS
        for number in np.unique(numbers):
            groups = np.flatnonzero(numbers == number).tolist()
            n = int(sizes[groups].sum())
            part = ParquetPart(source, schema, file.resolve(), values, groups, start, n, target)
            parts.append(part)
            start += n
    return parts


def _open(file: Path | BinaryIO) -> pyarrow.parquet.ParquetFile:
    return pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _parts(
    parquet: pyarrow.parquet.ParquetFile, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    for batch in parquet.iter_batches(
        _CHUNK_CELLS // max(len(parquet.schema_arrow), 1) + 1, groups
    ):
        yield without_views(pa.Table.from_batches([batch]))


def _numbered(
    parts: Iterator[pa.Table],
    source: TableFile,
    metadata: Mapping[bytes, bytes] | None,
    n_rows: int = 0,
) -> Iterator[Table]:
    for cells in filter(len, parts):
        numbers = np.arange(n_rows, n_rows + len(cells)) + 1
        yield Table(source, cells.replace_schema_metadata(metadata), numbers)
        n_rows += len(cells)


def _common_schema(files: list[Path], folder: Path) -> pa.Schema:
    """Files may differ: one lacks a column, or has whole numbers where another has fractions."""
    schemas = []
    for file in files:
        try:
            schemas.append(without_views(pyarrow.parquet.read_schema(file).empty_table()).schema)
        except pa.ArrowException as error:
            raise InputError(f"{file} is damaged or cut short. Get a whole copy of it.") from error
    types: dict[str, dict[pa.DataType, None]] = {}
    for field in (field for schema in schemas for field in schema):
        types.setdefault(field.name, {})[field.type] = None
    fields = [(name, _common_type(name, list(kinds), folder)) for name, kinds in types.items()]
    return pa.schema(fields, schemas[0].metadata)


def _common_type(name: str, types: list[pa.DataType], folder: Path) -> pa.DataType:
    try:
        schemas = [pa.schema([(name, kind)]) for kind in types]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException as error:
        if any(map(pa.types.is_nested, types)):
            raise InputError(
                f"The files in {folder} differ in the type of {name!r}: {types[0]} and {types[1]}. "
                "Write them with one schema."
            ) from error
        return pa.large_string()  # as when a file without labels has a column of NaN for them


def _partition(file: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in file.parts[:-1] if "=" in part)
    return {key: None if value == _NO_VALUE else value for key, value in pairs}


def _files(folder: Path) -> Iterator[Path]:
    """Names that begin with a dot or an underscore are the writer's own records."""
    for path in folder.iterdir():
        if path.name.startswith((".", "_")) and "=" not in path.name:
            continue
        if not path.is_dir():
            yield path
        elif not folder.resolve().is_relative_to(path.resolve()):
            yield from _files(path)


def _is_parquet(file: Path) -> bool:
    if file.suffix or not file.is_file():
        return file.suffix.lower() in (*PARQUET.suffixes, *PARQUET.input_suffixes)
    with file.open("rb") as content:  # Hive gives its files no ending
        return content.read(len(_MAGIC)) == _MAGIC


def _natural_order(file: Path) -> list[tuple[str, int]]:
    """part.2 comes before part.10."""
    return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d*)", str(file))]


class ParquetWriter(Writer):
    """A title goes into the metadata."""

    _writer: pyarrow.parquet.ParquetWriter | None = None

    def write(self, table: Table, added: Added) -> None:
        rows, columns = in_file_order(table, added, keeps_empty=False)
        columns = [*rows.cells.columns, *columns]
        if self._writer is None:
            names = unique_names(output_header(table, added))
            title = {"title": json.dumps(table.title_lines)} if table.title_lines else {}
            metadata = (table.cells.schema.metadata or {}) | title
            schema = pa.table(columns, names=names, metadata=metadata).schema
            # Trying a dictionary on fractions takes half the time of writing, and hardly ever pays.
            coded = [field.name for field in schema if not pa.types.is_floating(field.type)]
            self._writer = pyarrow.parquet.ParquetWriter(self.file, schema, use_dictionary=coded)
        self._writer.write_table(pa.table(columns, schema=self._writer.schema))

    def close(self, is_complete: bool) -> None:
        if self._writer is not None:
            self._writer.close()


PARQUET = Format(
    "parquet",
    recognizes=lambda file: file.start.startswith(_MAGIC),
    read=read_parquet,
    writer=ParquetWriter,
    suffixes=(".parquet",),
    input_suffixes=(".parq", ".pq"),
)
