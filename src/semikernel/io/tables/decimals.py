"""Decimal points and decimal commas. Only a cell such as 1,234 needs its file to tell which."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.encoding.cells import AFFIX, EITHER_MARK, Cells, is_text, mark_votes, matches

#: The cells of a column that are asked first. Only if none of them tells are the others read.
_FIRST_CELLS = 1000


def find_decimal(columns: Iterable[Cells], separator: str, name: str) -> str | None:
    """The decimal mark of these columns, or None if no cell tells and none needs to.

    Between commas, the point is the mark unless the cells show otherwise.
    """
    marked = [cells for cells in columns if _has_byte(cells, b",.")]
    for end in (_FIRST_CELLS, None):
        votes = Counter[str]()
        for cells in marked:
            votes += mark_votes(cells[:end])
        if votes:
            return "," if votes[","] > votes["."] else "."
    if separator == ",":
        return "."
    for cells in marked:
        either = cells.filter(matches(cells, EITHER_MARK))
        if len(doubtful := either if separator == ";" else either.filter(matches(either, ","))):
            raise InputError(
                f"{name} has numbers such as {doubtful[0].as_py()}, whose mark may be for decimals "
                'or for thousands. Pass `decimal="."` or `decimal=","` to tell the decimal mark.'
            )
    return None


def _has_byte(cells: Cells, marks: bytes) -> bool:
    """A search of the raw text, many times as fast as one by cells. It may see beyond a slice."""
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    texts = [chunk.buffers()[2] for chunk in chunks] if is_text(cells) else []
    return any(mark in text for text in map(bytes, filter(None, texts)) for mark in marks)


def with_decimal_point(cells: Cells) -> Cells:
    """Rewrite the numbers of a file with decimal commas: 1.234,5 becomes 1234.5.

    A column that shows decimal points of its own, as coordinates may, keeps them.
    """
    votes = mark_votes(cells[:_FIRST_CELLS]) if _has_byte(cells, b".") else Counter()
    if votes["."] > votes[","]:
        return cells
    for mark, number, replacement in [
        (".", r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?", ""),
        (",", r"\d*,\d+([eE][+-]?\d+)?", "."),
    ]:
        if _has_byte(cells, mark.encode()):
            is_number = pc.match_substring_regex(cells, f"^{AFFIX}{number}{AFFIX}$")
            cells = pc.if_else(is_number, pc.replace_substring(cells, mark, replacement), cells)
    return cells
