"""Records within cells, whose fields are columns to a model: user.age."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

#: The keys that lead to a value.
Field = tuple[str, ...]
#: An object with more fields than this is a dictionary, whose keys are data themselves.
MAX_FIELDS = 100


def fields_of(record: Mapping[str, Any], above: Field = ()) -> Iterator[Field]:
    for key, value in record.items():
        if isinstance(value, dict) and value and len(above) < MAX_FIELDS:
            yield from fields_of(value, (*above, key))
        else:
            yield (*above, key)


def as_records(values: Iterable[Any], fields: Sequence[Field]) -> pa.StructArray:
    """JSON objects with a text for each of `fields`."""
    texts = [json_texts([_value_at(value, keys) for value in values]) for keys in fields]
    return pa.StructArray.from_arrays(texts, [*map(".".join, fields)])


def _value_at(value: Any, keys: Field) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return None if isinstance(value, dict) else value  # its own fields are other columns


def json_texts(values: list[Any]) -> pa.Array:
    texts = [(value or None) if type(value) is str else _to_text(value) for value in values]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # half an emoji, where a text was cut short
        return pa.array([t and t.encode(errors="backslashreplace").decode() for t in texts], "str")


def _to_text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
