"""A column of cells in Arrow, whatever its type, and the steps that every reading of it takes."""

import re
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array

Cells: TypeAlias = pa.Array | pa.ChunkedArray


def is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_opaque(cells: Cells) -> bool:
    """Whether the cells are lists, records, bytes or the like."""
    return pa.types.is_nested(cells.type) or bool(re.search("binary|extension", str(cells.type)))


def to_text(cells: Cells) -> Cells:
    if is_opaque(cells):
        return pa.array([None if v is None else str(v) for v in cells.to_pylist()], pa.string())
    return cells if cells.type == pa.string() else cells.cast(pa.large_string())


def trimmed(cells: Cells) -> Cells:
    """Text without outer spaces, in one form of Unicode."""
    text = to_text(cells)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFKD")
    return pc.utf8_trim_whitespace(text)


def in_one_piece(cells: Cells) -> pa.Array:
    return cells if isinstance(cells, pa.Array) else cells.combine_chunks()


def distinct(cells: Cells) -> tuple[pa.Array, Array]:
    """The distinct values, null included, and each cell's position among them."""
    cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
    if pa.types.is_float16(cells.type):  # Arrow encodes these only from version 26 on
        cells = cells.cast(pa.float32())
    encoded = in_one_piece(cells).dictionary_encode("encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def matches(text: Cells, pattern: str) -> Array:
    """Whether each cell holds the regular expression. A null does not."""
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def captured(text: Cells, pattern: str) -> dict[str, Cells]:
    """What each named group of a regular expression captures: null in a cell that does not match.

    A group that takes no part in a match captures "".
    """
    parts = pc.extract_regex(text, pattern)
    return {field.name: pc.struct_field(parts, field.name) for field in parts.type}


def digits_to_floats(digits: Cells, default: float) -> Array:
    """Captured digits as numbers: the `default` for "", and NaN for null."""
    filled = pc.if_else(pc.equal(digits, ""), str(default), digits)
    return filled.cast(pa.float64()).to_numpy(zero_copy_only=False)
