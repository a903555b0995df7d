"""Cells as people and programs write them: missing values, numbers, dates and durations.

Every function takes a column of an Arrow table. What a single cell leaves open, such as its
decimal mark or the order of day and month, is settled for the column first and then passed in.
"""

from semikernel.cells.arrow import (
    Cells,
    distinct,
    in_one_piece,
    is_numeric,
    is_opaque,
    is_text,
    matches,
    to_text,
    trimmed,
)
from semikernel.cells.dates import DATE, DateOrder, looks_like_date, to_days
from semikernel.cells.durations import are_durations, to_seconds
from semikernel.cells.missing import (
    MAYBE_LEVELS,
    MAYBE_UNLABELED,
    MISSING,
    NULL_SPELLINGS,
    UNLABELED_MARKS,
    is_among,
    tidy,
)
from semikernel.cells.numbers import (
    cast_numbers,
    decimal_mark,
    find_decimal,
    to_numbers,
    with_decimal_point,
)
from semikernel.cells.quantities import Quantities

__all__ = [
    "DATE",
    "MAYBE_LEVELS",
    "MAYBE_UNLABELED",
    "MISSING",
    "NULL_SPELLINGS",
    "UNLABELED_MARKS",
    "Cells",
    "DateOrder",
    "Quantities",
    "are_durations",
    "cast_numbers",
    "decimal_mark",
    "distinct",
    "find_decimal",
    "in_one_piece",
    "is_among",
    "is_numeric",
    "is_opaque",
    "is_text",
    "looks_like_date",
    "matches",
    "tidy",
    "to_days",
    "to_numbers",
    "to_seconds",
    "to_text",
    "trimmed",
    "with_decimal_point",
]
