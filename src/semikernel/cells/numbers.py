"""Numbers as they are written: with either decimal mark, grouped digits, a currency or a percent.

Most cells show their own decimal mark. Only one such as 1,234 needs its column, or else its file.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells.arrow import Cells, distinct, is_text, matches, to_text, trimmed
from semikernel.cells.missing import tidy
from semikernel.core.errors import InputError
from semikernel.core.types import Array

CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp|chf)"
#: What may stand before or after a number: a sign, a currency, a unit.
_AFFIX = r"[^\d.,]{0,8}"
#: A number such as 1,234, whose mark may be for decimals or for thousands.
EITHER_MARK = rf"^{_AFFIX}[1-9]\d{{0,2}}[.,]\d{{3}}{_AFFIX}$"
INFINITY = r"^[+-]?inf(inity)?$"
_PLAIN_NUMBER = rf"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$|{INFINITY}"
#: A word's position in this list is even for 0 and odd for 1.
_TRUTHS = pa.array(["false", "true", "no", "yes", "n", "y"])
#: A cast that fails is slow, so it is tried on this many cells first.
TRIAL_CELLS = 32
#: The cells of a column that are asked for their mark first. The others are read if these tie.
_FIRST_VOTERS = 1000


def to_numbers(cells: Cells, decimal: str = ".") -> Array:
    """Floats, with NaN for missing and infinite values and for text that is no number.

    `decimal` settles the cells that could be read either way, such as 1,234.

    Examples
    --------
    >>> to_numbers(pa.array(["1,234", "2,5", "$3", "40%", "yes", "inf", "n/a"])).tolist()
    [1234.0, 2.5, 3.0, 0.4, 1.0, nan, nan]
    """
    if (numbers := cast_numbers(cells, decimal)) is not None:
        return numbers
    values, positions = distinct(to_text(cells))
    return without_infinities(spelled_numbers(tidy(values), decimal))[positions]


def cast_numbers(cells: Cells, decimal: str = ".") -> Array | None:
    """`to_numbers`, if Arrow reads every cell as a number. That is the quick and the usual way."""
    if pa.types.is_duration(cells.type):
        return cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    if is_text(cells) and decimal != ".":
        return None
    # Whole numbers parse three times as fast.
    for kind in (pa.int32(), pa.float64()) if is_text(cells) else (pa.float64(),):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells.slice(0, TRIAL_CELLS).cast(kind, safe=False)
            numbers = cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
            return without_infinities(numbers.astype(np.float64, copy=False))
    return None


def without_infinities(numbers: Array) -> Array:
    """A division by zero leaves an infinite value where it has no result, so that is missing."""
    is_infinite = np.isinf(numbers)
    return np.where(is_infinite, np.nan, numbers) if is_infinite.any() else numbers


def spelled_numbers(text: Cells, decimal: str) -> Array:
    """The number that each `tidy` text spells, which may be infinite, or NaN."""
    truth = pc.index_in(text, _TRUTHS).to_numpy(zero_copy_only=False) % 2
    numbers = np.where(np.isnan(truth), _plain_numbers(text), truth)
    is_styled = np.isnan(numbers) & text.is_valid().to_numpy(zero_copy_only=False)
    if decimal == ",":
        is_styled |= matches(text, EITHER_MARK)
    numbers[is_styled] = _styled_numbers(text.filter(is_styled), decimal)
    return numbers


def _plain_numbers(text: Cells) -> Array:
    plain = pc.if_else(matches(text, _PLAIN_NUMBER), text, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _styled_numbers(text: Cells, decimal: str) -> Array:
    """Read 1,234.5 and 1.234,5 and $ 12 and (3) and 4%."""
    scale = np.where(matches(text, "%$"), 100, 1)
    text = pc.replace_substring_regex(text, rf"^'| *({CURRENCY}|%$) *", "")
    text = pc.replace_substring_regex(text, r"^[−–](.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3")
    other = "," if decimal == "." else "."
    for mark, grouping in [(decimal, f"[{other}'’ ]"), (other, f"[{decimal}'’ ]")]:
        # The groups are of three digits or, as in India, of two before the last.
        groups = rf"[1-9]\d{{0,2}}(({grouping}\d{{3}})*|({grouping}\d\d)+){grouping}\d{{3}}"
        is_grouped = matches(text, rf"^[+-]?{groups}([{mark}]\d*)?$")
        if mark == other:
            is_grouped &= ~matches(text, EITHER_MARK)
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, grouping, ""), text)
    return _plain_numbers(pc.replace_substring(text, ",", ".")) / scale


def decimal_mark(*columns: Cells) -> str | None:
    """The decimal mark that most cells of these columns show, or None if they do not tell.

    Examples
    --------
    >>> decimal_mark(pa.array(["1,234", "2,5"])), decimal_mark(pa.array(["1,234", "7"]))
    (',', None)
    """
    marked = [cells for cells in columns if _has_byte(cells, b",.")]
    lead = sum(_lead_of_points(cells[:_FIRST_VOTERS]) for cells in marked)
    if not lead:
        lead = sum(_lead_of_points(cells[_FIRST_VOTERS:].unique()) for cells in marked)
    if not lead:
        return None
    return "." if lead > 0 else ","


def find_decimal(columns: Iterable[Cells], separator: str, name: str) -> str | None:
    """The decimal mark of the file `name`, or None if no cell tells and none needs to.

    Between commas, the point is the mark unless the cells show otherwise.
    """
    columns = list(columns)
    if mark := decimal_mark(*columns):
        return mark
    if separator == ",":
        return "."
    # Semicolons go with decimal commas, so there even 1.234 is in doubt.
    marks = ",." if separator == ";" else ","
    for cells in (cells for cells in columns if _has_byte(cells, marks.encode())):
        either = cells.filter(matches(cells, EITHER_MARK))
        if len(doubtful := either.filter(matches(either, f"[{marks}]"))):
            raise InputError(
                f"{name} has numbers such as {doubtful[0].as_py()}, whose mark may be for decimals "
                'or for thousands. Pass `decimal="."` or `decimal=","` to tell the decimal mark.'
            )
    return None


def with_decimal_point(cells: Cells) -> Cells:
    """Rewrite the numbers of a file with decimal commas: 1.234,5 becomes 1234.5.

    A model then reads files with either mark alike. A column that shows decimal points of its own,
    as coordinates may, keeps them.
    """
    if _has_byte(cells, b".") and decimal_mark(cells[:_FIRST_VOTERS]) == ".":
        return cells
    for mark, number, replacement in [
        (".", r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?", ""),
        (",", r"\d*,\d+([eE][+-]?\d+)?", "."),
    ]:
        if _has_byte(cells, mark.encode()):
            is_number = pc.match_substring_regex(cells, f"^{_AFFIX}{number}{_AFFIX}$")
            cells = pc.if_else(is_number, pc.replace_substring(cells, mark, replacement), cells)
    return cells


def _lead_of_points(text: Cells) -> int:
    """How many more cells are numbers only with a decimal point than only with a decimal comma."""
    if not len(text):
        return 0
    text = trimmed(text)
    text = text.filter(~matches(text, EITHER_MARK))

    def count(mark: str, other: str) -> int:
        grouped = rf"[1-9]\d{{0,2}}([{other}'’ \x{{a0}}\x{{202f}}]\d{{3}})+"
        # Without decimals, 1.234.567 could be a version and 1,234,567 a list, so they don't count.
        number = rf"(\d*|{grouped})[{mark}]\d+([eE][+-]?\d+)?"
        return int(matches(text, f"^{_AFFIX}{number}{_AFFIX}$").sum())

    return count(".", ",") - count(",", ".")


def _has_byte(cells: Cells, marks: bytes) -> bool:
    """A search of the raw text, many times as fast as one by cells. It may see beyond a slice."""
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    texts = [chunk.buffers()[2] for chunk in chunks] if is_text(cells) else []
    return any(mark in text for text in map(bytes, filter(None, texts)) for mark in marks)
