"""What may explain that a row differs between two files: a changed cell, or a changed column."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array
from semikernel.encoding.cells import DATE, Cells, distinct, matches, to_numbers, to_text
from semikernel.encoding.frames import columns_like
from semikernel.io.tables.text import CODE_PAGES
from semikernel.labeling.matching.comparing import (
    LONG_CODE,
    ROUNDING,
    is_same_number,
    numbers_in,
    plain,
)

_FORMULA = r"^[=+@-]\D"
#: So many pairs of numbers do not lie on a line by chance.
_MIN_RESCALED = 6
#: Fewer different texts may be in two columns by chance.
_MIN_TEXTS = 3


def is_damaged(own: Cells, other: Cells) -> Array:
    """For pairs of cells that differ, whether a spreadsheet or a labeler's note explains it.

    A spreadsheet works out a formula, takes a code for a date, or shows a date as a count of days.
    """
    own, other = plain(own), plain(other)

    def is_worked_out(formula: Cells, result: Cells) -> Array:
        is_result = matches(formula, "^=") | matches(result, r"^#\w.*[?!]$")
        is_result |= ~np.isnan(numbers_in(result))
        return matches(formula, _FORMULA) & ~matches(result, _FORMULA) & is_result

    is_redated = matches(own, DATE) != matches(other, DATE)
    is_redated &= matches(own, r"\d") & matches(other, r"\d")
    is_note = ~matches(other, ".")
    return is_worked_out(own, other) | is_worked_out(other, own) | is_redated | is_note


def is_misread(own: Cells, other: Cells) -> Array:
    """For pairs of cells, whether they are the same bytes in two code pages."""

    def spellings(text: str | None) -> set[bytes]:
        encoded = (_encoded(text.strip(), page) for page in CODE_PAGES) if text else ()
        return {spelling for spelling in encoded if spelling}

    pairs = zip(to_text(own).to_pylist(), to_text(other).to_pylist(), strict=True)
    return np.array([not spellings(a).isdisjoint(spellings(b)) for a, b in pairs], bool)


def is_rewritten(own: Cells, other: Cells, column: Cells) -> Array:
    """For pairs of a column's cells, whether one rule for the column turns one into the other.

    The column may have been rounded, or put in another unit, or its few values given other names.
    `column` has more of the cells from which `other` was taken.
    """
    first, second = to_numbers(own), to_numbers(other)
    is_number = np.isfinite(first) & np.isfinite(second)
    if is_number.any():
        first_place, second_place = (_last_place(n[is_number]) for n in (first, second))
        is_rounded = np.abs(first - second) <= 0.51 * max(first_place, second_place)
        is_rounded &= first_place != second_place
        is_rounded |= is_same_number(first, second) & (
            matches(to_text(own), LONG_CODE) != matches(to_text(other), LONG_CODE)
        )
        if is_rounded.any():
            return is_rounded
        if _is_rescaled(first[is_number], second[is_number]):
            return is_number
    own, other = plain(own), plain(other)
    # Another number, date or sole value is no new name. It marks the rows of another period.
    is_date = matches(own, DATE) & matches(other, DATE)
    if (is_number | is_date).any() or len(pc.unique(plain(column))) == 1:
        return np.zeros(len(own), bool)
    old, new = distinct(own)[1], distinct(other)[1]
    n_values, n_pairs = len(set(old)), len(set(zip(old, new, strict=True)))
    return np.full(len(own), n_values == len(set(new)) == n_pairs <= len(own) / 2)


def _is_rescaled(first: Array, second: Array) -> bool:
    if len(np.unique(first)) < _MIN_RESCALED or not first.any():
        return False
    factor = np.abs(second).sum() / np.abs(first).sum()
    return bool(factor and np.allclose(factor * first, second, rtol=ROUNDING, atol=0))


def _last_place(numbers: Array) -> float:
    """The unit of the last decimal that any of the numbers has."""
    return next((10.0**-n for n in range(12) if (numbers.round(n) == numbers).all()), 0.0)


def _encoded(text: str, page: str) -> bytes:
    try:
        return text.encode(page)
    except UnicodeEncodeError:
        return b""


def paired_columns(own: Mapping[str, Cells], table: Mapping[str, Cells]) -> dict[str, str]:
    """The table's name for each of some rows' `own` columns that it has.

    A column of texts is found under another name too. Without it, a mere row number could pass for
    the whole row.
    """
    alike = {name: columns_like(name, table) for name in own}
    pairs = {name: like[0] for name, like in alike.items() if len(like) == 1}
    for name in [name for name in own if not alike[name]]:
        texts = _distinct_texts(own[name])
        if len(texts) < max(len(own[name]) / 2, _MIN_TEXTS):
            continue
        for other in [other for other in table if other not in pairs.values()]:
            if pc.is_in(texts, plain(table[other])).true_count > len(texts) / 2:
                pairs[name] = other
                break
    return pairs


def is_prose(cells: Cells) -> bool:
    """Whether most cells are different, and have several words."""
    return bool(matches(_distinct_texts(cells), r"\S\s+\S+\s+\S").sum() > len(cells) / 2)


def is_identifier(cells: Cells) -> bool:
    """Whether each cell is a code or a whole number of its own."""
    text = plain(cells)
    is_code = matches(text, r"^[\w#/:-]+$") & matches(text, r"\d") & ~matches(text, DATE)
    return bool(is_code.all()) and len(pc.unique(text)) == len(text)


def _distinct_texts(cells: Cells) -> pa.Array:
    """Without gaps, numbers and dates, which unrelated columns may well share."""
    values = pc.unique(plain(cells))
    is_text = matches(values, ".") & np.isnan(numbers_in(values)) & ~matches(values, DATE)
    return values.filter(is_text)
