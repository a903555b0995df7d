"""JSON Lines: an object a line, whose keys are the columns."""

import itertools
import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.io.tables.formats import JSON_DOCUMENT, refuse_format
from semikernel.io.tables.nested import MAX_FIELDS, Field, fields_of, json_texts
from semikernel.io.tables.output import Added, in_file_order, output_header
from semikernel.io.tables.table import Source, Table
from semikernel.io.tables.text import Text

CHUNK_ROWS = 50_000

Record = dict[str, Any]


def is_json_lines(head: str) -> bool:
    """Comments above the first object are no JSON, but that is the cause to name."""
    return bool(re.match(r'\s*((#|//|```).*\n)*\{[ \t]*(\}|"([^"\\\n]|\\.)*"\s*:)', head))


def read_json_lines(
    text: Text, name: str, target: str | None, batch_size: int | None
) -> Iterator[Table]:
    """A key may first appear in any line, so a long file is read twice, and a pipe whole.

    With `batch_size`, the rows of a pipe come as they arrive, and the first batch has all keys.
    """
    size = batch_size or (CHUNK_ROWS if text.can_rewind else sys.maxsize)
    records = _records(text, name)
    chunk = list(itertools.islice(records, size))
    if len(chunk) == 1 and not batch_size and _is_whole_table(chunk[0][1]):
        refuse_format(JSON_DOCUMENT, name)
    is_long = not batch_size and len(chunk) == size
    keys = _keys(itertools.chain(chunk, records if is_long else ()))
    if is_long:
        text.lines.seek(0)
        records = itertools.islice(_records(text, name), size, None)
    elif batch_size and target and not text.can_rewind:
        keys.setdefault(target, {})  # the first label may come late
    if chunk and not keys:
        raise InputError(f"The objects in {name} are empty. Check that it is the right file.")
    fields = {key: list(inner) for key, inner in keys.items() if 0 < len(inner) <= MAX_FIELDS}
    source = Source(name, "json", list(keys), fields=fields)
    while chunk:
        yield _to_table(chunk, source)
        chunk = list(itertools.islice(records, size))


def _keys(records: Iterable[tuple[int, Record]]) -> dict[str, dict[Field, None]]:
    """Each key, with the fields of the objects that it holds."""
    keys: dict[str, dict[Field, None]] = defaultdict(dict)
    for _, record in records:
        for key, value in record.items():
            fields = keys[key]
            if type(value) is dict and len(fields) <= MAX_FIELDS:
                fields |= dict.fromkeys(fields_of(value))
    return keys


def _is_whole_table(record: Record) -> bool:
    """Whether a file's one object holds columns or rows, as pandas and web services write them."""
    nested = [value for value in record.values() if isinstance(value, list | dict)]
    has_rows = any(isinstance(item, list | dict) for value in nested for item in value)
    return has_rows or len(nested) == len(record) > 1


def _records(text: Text, name: str) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(iter(text.readline, ""), 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"Line {number:,} of {name} is not valid JSON ({getattr(error, 'msg', error)}). "
                "JSON Lines has one whole object a line."
            ) from error
        if not isinstance(record, dict):
            raise InputError(f"Line {number:,} of {name} is not a JSON object with named values.")
        yield number, record


def _to_table(chunk: list[tuple[int, Record]], source: Source) -> Table:
    numbers, records = zip(*chunk, strict=True)
    known = set(source.header)
    for number, record in chunk:
        if not record.keys() <= known:
            raise InputError(
                f"Line {number:,} of {source.name} has the new key {min(record.keys() - known)!r}. "
                "Give the first lines all keys, with null where they have no value."
            )
    typed = np.empty((len(records), len(source.header)), object)
    columns = []
    for position, key in enumerate(source.header):
        values = [record.get(key) for record in records]
        typed[:, position] = np.fromiter(values, object, len(values))
        columns.append(json_texts(values))
    return Table(source, pa.table(columns, names=source.names), np.array(numbers), typed)


class JsonLinesWriter:
    """Each `write` is flushed. A title becomes an object of its own, under the first key."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.names: list[str] = []

    def write(self, table: Table, added: Added) -> None:
        self.names = self.names or Source("", "json", output_header(table, added)).names
        rows, columns = in_file_order(table, added, keeps_empty=False)
        if rows.source.format == "json" and rows.typed_cells is not None:
            own = rows.typed_cells.T.tolist()
        else:
            own = [cells.to_pylist() for cells in rows.cells.columns]
        values = zip(*own, *(cells.to_pylist() for cells in columns), strict=True)
        titles = [{self.names[0]: title}] if (title := "\n".join(table.title_lines)) else []
        for record in itertools.chain(
            titles, (dict(zip(self.names, v, strict=True)) for v in values)
        ):
            self.file.write(_to_line(record))
        self.file.flush()


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


def _to_line(record: Record) -> bytes:
    try:
        line = _encode(record)
    except ValueError:
        line = _encode(_finite(record))
    return f"{line}\n".encode(errors="backslashreplace")


def _finite(value: Any) -> Any:
    """JSON has no NaN, which is a gap, and no infinity, which becomes text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_finite, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
