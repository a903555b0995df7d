"""Telling what kind of column some cells are."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.rows import sample_indices
from semikernel.core.types import Array
from semikernel.encoding.cells import (
    DATE,
    SERIAL_DATE,
    Cells,
    common_unit,
    in_one_piece,
    is_day_first,
    is_opaque,
    is_text,
    matches,
    tidy,
    to_numbers,
)
from semikernel.encoding.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    common_levels,
    level_counts,
)
from semikernel.encoding.text import TextColumn
from semikernel.encoding.vectors import VectorColumn, holds_vectors

#: The types that a user can give a column.
KINDS = ("number", "category", "text", "date", "date-dmy", "date-mdy", "vector", "ignore")
#: Given as a type, this sets a column aside and is reported as the reason.
LEAK = "gives the label away"

_SAMPLE_ROWS = 5000
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(#|unnamed: \d+|__index_level_\d+__|)$)|[a-z]I[Dd]$"
)
#: These names mark an identifier only if its numbers hardly repeat.
_SERIAL_NUMBER_NAME = re.compile(
    r"(?i:(^|[\W_])(no|nr|number|key|code|ref|row)\.?$)|[a-z](No|Nr|Number|Key)$|#$"
)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])dat(e|um)([\W_]|$)|ed[ _](at|on)$)|[a-z]Date$")


def infer_kind(name: str, cells: Cells) -> str:
    """One of `KINDS`, or else the reason to set the column aside."""
    if holds_vectors(cells):
        return "vector"
    if is_opaque(cells):
        return "unsupported type"
    if pa.types.is_temporal(cells.type):
        return "number" if pa.types.is_duration(cells.type) else "date"
    if pa.types.is_dictionary(cells.type):
        return _kind_of_text(name, cells)
    if is_text(cells) and (kind := _kind_in_writing(name, cells)) != "number":
        return kind
    if _DATE_NAME.search(name) and _are_dates(tidy(_sample(cells)).drop_null()):
        return "date"
    if counts_rows(cells):
        return "identifier"
    if _SERIAL_NUMBER_NAME.search(name) and _hardly_repeat(to_numbers(cells)):
        return "identifier"
    if _IDENTIFIER_NAME.search(name) and not (to_numbers(cells) % 1 > 0).any():
        return _kind_of_text(name, cells)
    return "number"


def make_column(name: str, kind: str, cells: Cells) -> Column:
    if kind == "number":
        return NumberColumn(name, _unit(cells))
    if not kind.startswith("date"):
        return {"category": CategoryColumn, "text": TextColumn, "vector": VectorColumn}[kind](name)
    return DateColumn(name, kind == "date-dmy" if kind != "date" else is_day_first(cells))


def _kind_in_writing(name: str, cells: Cells) -> str:
    """The kind of a column of text, which may well spell numbers or dates."""
    # A glance at the start, the middle and the end settles most columns of a wide table.
    starts = range(0, len(cells), max(len(cells) // 2 - 35, 70))
    few = pa.concat_arrays([in_one_piece(cells.slice(start, 70)) for start in starts]).drop_null()
    if len(few) > 20 and not np.isnan(to_numbers(few)).any():
        return _kind_of_digits(name, cells, few)
    values = tidy(_sample(cells.drop_null())).drop_null().unique()
    if matches(values, DATE).any() and _are_dates(values):
        return "date"
    if len(values) == 0 or (~np.isnan(to_numbers(values))).mean() >= 0.8 or _unit(cells):
        return _kind_of_digits(name, cells, values)
    return _kind_of_text(name, cells)


def _are_dates(values: Cells) -> bool:
    return matches(values, f"{DATE}|{SERIAL_DATE}").sum() >= 0.8 * len(values) > 0


def _kind_of_digits(name: str, cells: Cells, examples: Cells) -> str:
    """Leading zeros and very long digit strings mark codes, such as 007."""
    is_code = matches(examples, r"^0\d+$|^\d{16,}$").sum() > len(examples) / 50
    return _kind_of_text(name, cells) if is_code else "number"


def _unit(cells: Cells) -> str:
    head = cells.slice(0, 200)
    return common_unit(head) if is_text(cells) and np.isnan(to_numbers(head)).any() else ""


def _kind_of_text(name: str, cells: Cells) -> str:
    texts = tidy(_sample(cells.drop_null())).drop_null()
    counts = level_counts(texts)
    if len(counts) <= 1:
        return "category"
    n_words = pc.mean(pc.count_substring(texts, " ")).as_py() + 1
    if n_words >= 4 and len(counts) > 20:
        return "text"
    if sum(counts[level] for level in common_levels(counts)) > len(texts) / 2:
        return "category"
    is_code = matches(texts, r"^[a-z_.:#/-]*\d[\w.:#/-]*$").mean() >= 0.9
    return "identifier" if is_code or _IDENTIFIER_NAME.search(name) else "text"


def counts_rows(cells: Cells) -> bool:
    """Whether the cells are n different whole numbers that leave hardly a gap, in any order.

    Measurements such as prices may all differ too, but they are spread far more thinly.
    """
    if not (is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return False
    if not _hardly_repeat(to_numbers(cells[:200])):
        return False
    numbers = to_numbers(cells)
    numbers = numbers[~np.isnan(numbers)]
    spread = 4 if (np.diff(numbers) > 0).all() and len(numbers) >= 50 else 1.1
    return np.ptp(numbers) < spread * len(numbers) and _hardly_repeat(numbers)


def _hardly_repeat(numbers: Array) -> bool:
    """Whether these are whole numbers that all differ, but for a few gaps and repeats."""
    whole = np.unique(numbers[numbers == np.round(numbers)])
    return len(numbers) >= 10 and len(whole) >= 0.95 * len(numbers)


def _sample(cells: Cells) -> Cells:
    return cells.take(sample_indices(len(cells), _SAMPLE_ROWS, 0))
