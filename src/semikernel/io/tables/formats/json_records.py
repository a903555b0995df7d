"""JSON records, whose keys are the columns: an object a line, or all of them in one array.

Either is written back as JSON Lines.
"""

import itertools
import json
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.io.tables.formats.base import Format, Writer
from semikernel.io.tables.input_file import InputFile
from semikernel.io.tables.output import Added, in_file_order, output_header
from semikernel.io.tables.table import Field, Table, TableFile, json_texts, unique_names

CHUNK_ROWS = 50_000
#: An object with more fields than this is a dictionary, whose keys are data themselves.
_MAX_FIELDS = 100
#: Comments above the first value are no JSON, but that is the cause to name.
_COMMENTS = r"\s*((#|//|```).*\n)*"
_OBJECT = re.compile(_COMMENTS + r'\{\s*(\}|"([^"\\\n]|\\.)*"\s*:)')
_ARRAY = re.compile(_COMMENTS + r'\[\s*([{\["]|\]\s*$)')
#: Unlike a line of JSON Lines, this first line leaves something open.
_OPEN_LINE = re.compile(r"\s*\{(.*[{\[,:])?[ \t]*\r?\n")
_NOT_SPACE = re.compile(r"\S")
_NO_RECORD = 'is not a JSON object with named values. Write each row as in {"text": "Hello"}.'

Record = dict[str, Any]
#: A record with its row number.
Numbered = tuple[int, Record]


def is_json(file: InputFile) -> bool:
    return not file.options.separator and bool(_OBJECT.match(file.head) or _ARRAY.match(file.head))


def read_json(file: InputFile) -> Iterator[Table]:
    """A key may first appear in any line, so a long file is read twice, and a pipe whole.

    With a `batch_size`, the lines of a pipe come as they arrive, and the first batch has all keys.
    An array is always read whole.
    """
    if _ARRAY.match(file.head) or _OPEN_LINE.match(file.head):
        return _whole(_values(file), file)
    if file.batch_size and not file.is_stored:
        return _live(file, file.batch_size)
    lines = _lines(file)
    first = list(itertools.islice(lines, CHUNK_ROWS if file.is_stored else None))
    if len(first) == 1 and _is_whole_table(first[0][1], file):
        return _whole([first[0][1]], file)
    if len(first) < CHUNK_ROWS or not file.is_stored:
        return _tables(first, _keys(first), file, CHUNK_ROWS)
    keys = _keys(itertools.chain(first, lines))
    file.lines.seek(0)
    rest = itertools.islice(_lines(file), CHUNK_ROWS, None)
    return _tables(itertools.chain(first, rest), keys, file, CHUNK_ROWS)


def _live(file: InputFile, size: int) -> Iterator[Table]:
    lines = _lines(file)
    first = list(itertools.islice(lines, size))
    keys = _keys(first)
    fields = [".".join((key, *field)) for key, inner in keys.items() for field in inner]
    if (target := file.options.target) and target not in fields:
        keys.setdefault(target, {})  # the first label may come late
    return _tables(itertools.chain(first, lines), keys, file, size)


def _whole(values: list[Any], file: InputFile) -> Iterator[Table]:
    """The rows of all `values` of a file: of one array, of the one in an object, or themselves."""
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1 and _is_whole_table(values[0], file):
        values = _records_within(values[0], file.name)
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise InputError(f"Item {number:,} of {file.name} {_NO_RECORD}")
    records = list(enumerate(values, 1))
    return _tables(records, _keys(records), file, CHUNK_ROWS)


def _tables(
    records: Iterable[Numbered], keys: dict[str, dict[Field, None]], file: InputFile, size: int
) -> Iterator[Table]:
    fields = {key: list(inner) for key, inner in keys.items() if 0 < len(inner) <= _MAX_FIELDS}
    source = TableFile(file.name, JSON.name, list(keys), omits_gaps=True, fields=fields)
    records = iter(records)
    while chunk := list(itertools.islice(records, size)):
        if not keys:
            raise InputError(
                f"The objects in {file.name} are empty. Check that it is the right file."
            )
        yield _to_table(chunk, source)


def _keys(records: Iterable[Numbered]) -> dict[str, dict[Field, None]]:
    """Each key, with the fields of the objects that it holds."""
    keys: dict[str, dict[Field, None]] = defaultdict(dict)
    for _, record in records:
        for key, value in record.items():
            fields = keys[key]
            if type(value) is dict and len(fields) <= _MAX_FIELDS:
                fields |= dict.fromkeys(_fields_of(value))
    return keys


def _fields_of(record: Record, above: Field = ()) -> Iterator[Field]:
    for key, value in record.items():
        if isinstance(value, dict) and value and len(above) < _MAX_FIELDS:
            yield from _fields_of(value, (*above, key))
        else:
            yield (*above, key)


def _is_whole_table(record: Record, file: InputFile) -> bool:
    """Whether a file's one object holds columns or rows, as pandas and web services write them."""
    target = file.options.target
    if target in record and not isinstance(record[target], list | dict):
        return False  # it has a label of its own
    nested = [value for value in record.values() if isinstance(value, list | dict)]
    has_rows = any(isinstance(item, list | dict) for value in nested for item in value)
    return has_rows or len(nested) == len(record) > 1


def _records_within(document: Record, name: str) -> list[Record]:
    """The one list of objects in an object such as {"count": 2, "results": [...]}."""
    keys = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(keys) != 1:
        raise InputError(
            f"{name} is one JSON object, without one list of rows. Save an array with an object "
            'for each row, as pandas does with orient="records".'
        )
    if len(document) > 1:
        warnings.warn(f"Read only the rows under {keys[0]!r} in {name}.", stacklevel=2)
    return document[keys[0]]


def _lines(file: InputFile) -> Iterator[Numbered]:
    for number, line in enumerate(iter(file.readline, ""), 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            remedy = "JSON Lines has one whole object a line."
            raise _invalid(file, number, error, remedy) from error
        if not isinstance(record, dict):
            raise InputError(f"Line {number:,} of {file.name} {_NO_RECORD}")
        yield number, record


def _values(file: InputFile) -> list[Any]:
    """All values of a file, each of which may span many lines."""
    text, decoder = file.lines.read(), json.JSONDecoder(strict=False)
    values, end = [], 0
    while found := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            remedy = "Mend it, or get a whole copy of the file."
            raise _invalid(file, getattr(error, "lineno", 1), error, remedy) from error
        values.append(value)
    return values


def _invalid(file: InputFile, line: int, error: Exception, remedy: str) -> InputError:
    cause = getattr(error, "msg", error)
    return InputError(f"Line {line:,} of {file.name} is not valid JSON ({cause}). {remedy}")


def _to_table(chunk: list[Numbered], source: TableFile) -> Table:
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


class JsonLinesWriter(Writer):
    """A title becomes an object of its own, under the first key."""

    names: Sequence[str] = ()

    def write(self, table: Table, added: Added) -> None:
        self.names = self.names or unique_names(output_header(table, added))
        rows, columns = in_file_order(table, added, keeps_empty=False)
        if rows.source.format == JSON.name and rows.typed_cells is not None:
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


JSON = Format(
    "json",
    recognizes=is_json,
    read=read_json,
    writer=JsonLinesWriter,
    suffixes=(".jsonl", ".ndjson"),
    input_suffixes=(".json",),
    is_line_by_line=True,
)
