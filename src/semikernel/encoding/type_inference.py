"""Telling the role of a column from its cells and its name: a type, an identifier, or labels."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    DATE,
    Cells,
    Quantities,
    are_durations,
    cast_numbers,
    decimal_mark,
    distinct,
    in_one_piece,
    is_numeric,
    is_opaque,
    is_text,
    matches,
    tidy,
    to_days,
    to_numbers,
    to_text,
)
from semikernel.cells.missing import ANSWER_WORDS
from semikernel.cells.numbers import INFINITY
from semikernel.core.rows import sample_indices
from semikernel.core.types import Array
from semikernel.encoding.columns.categories import common_levels, level_counts
from semikernel.encoding.columns.numbers import narrowed
from semikernel.encoding.columns.vectors import holds_vectors
from semikernel.encoding.frames import named_columns
from semikernel.encoding.kinds import ColumnKind, SetAside

#: A column holds numbers or dates if this share of its cells does.
MIN_READ_SHARE = 0.8
#: Up to so many different cells are better taken as levels than as numbers in several units.
FEW_LEVELS = 20
#: A column of numbers has at most so many units, of at most so many characters.
MAX_UNITS, MAX_UNIT_LENGTH = 5, 12
#: Text such as P-3156.
CODE = r"^[a-z_.:#/-]*\d[\w.:#/-]*$"
#: A code is of use once it has this many rows on average.
MIN_ROWS_A_CODE = 4
#: A column that is being labeled is at most this full.
MAX_FILLED = 0.5

_SAMPLE_ROWS = 5000
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(#|unnamed: \d+|__index_level_\d+__|)$)|[a-z]I[Dd]$"
)
#: These names mark an identifier only if its numbers hardly repeat.
_SERIAL_NUMBER_NAME = re.compile(
    r"(?i:(^|[\W_])(no|nr|number|key|code|ref|row)\.?$)|[a-z](No|Nr|Number|Key)$|#$"
)
#: Under such a name, numbers such as 45335 are a spreadsheet's dates.
_DATE_WORDS = (
    "date|datum|fecha|day|dob|born|birthday|when|since|until|due|deadline|expiry|expires|timestamp"
    "|[a-z]+ed (at|on)$|^(start|end|joined|created|updated|modified|opened|closed|hired"
    "|ordered|shipped|delivered|registered|issued|posted|admitted|started|ended)$"
)
_LABEL_NAME = re.compile(
    r"(?i)((true|gold|class)[\W_]?)?(labels?|class|target|intent|cluster)([\W_]?(id|name))?"
    r"|(ground[\W_]?)?truth|y[\W_]true"
)


def infer_kind(name: str, cells: Cells) -> ColumnKind | SetAside:
    """The type of a column, or else the reason to set the column aside."""
    return kind_of(name, cells, plain_numbers(cells))


def plain_numbers(cells: Cells) -> Cells | None:
    """The cells as floats, if each is a plain number or empty. They need no other reading then."""
    is_other = pa.types.is_dictionary(cells.type) or pa.types.is_null(cells.type)
    numbers = None if is_other or is_opaque(cells) else cast_numbers(cells)
    return None if numbers is None else pa.array(narrowed(numbers))


def kind_of(name: str, cells: Cells, numbers: Cells | None) -> ColumnKind | SetAside:
    """`infer_kind`, for a caller that has the `plain_numbers` already."""
    if numbers is None:
        if holds_vectors(cells):
            return ColumnKind.VECTOR
        if is_opaque(cells):
            return SetAside.UNSUPPORTED
        if pa.types.is_temporal(cells.type):
            return ColumnKind.DATE
        if pa.types.is_dictionary(cells.type):
            return _kind_of_text(name, cells)
        if (kind := _kind_in_writing(name, cells)) != ColumnKind.NUMBER:
            return kind
    if is_text(cells) and _has_code_digits(cells):
        return _kind_of_text(name, cells)
    if has_word(name, _DATE_WORDS) and _are_dates(tidy(sample_cells(cells)).drop_null()):
        return ColumnKind.DATE
    read = cells if numbers is None else numbers
    if counts_rows(read) or (_SERIAL_NUMBER_NAME.search(name) and _hardly_repeat(to_numbers(read))):
        return SetAside.IDENTIFIER
    if _IDENTIFIER_NAME.search(name) and not (to_numbers(read) % 1 > 0).any():
        return _kind_of_text(name, cells)
    return ColumnKind.NUMBER


def _kind_in_writing(name: str, cells: Cells) -> ColumnKind | SetAside:
    """The kind of a column of text, which may well spell numbers or dates."""
    sample = sample_cells(cells.drop_null())
    texts = tidy(sample).drop_null()
    texts = texts.filter(~matches(texts, INFINITY))  # it is missing, if the others are numbers
    values = texts.unique()
    if are_durations(values, MIN_READ_SHARE):
        return ColumnKind.NUMBER
    if matches(values, DATE).any() and _are_dates(values):
        return ColumnKind.DATE
    if matches(texts, r"\d|^(true|false|yes|no)$").sum() < len(texts) / 2:
        return _kind_of_text(name, cells)
    quantities = Quantities.of(texts, decimal_mark(texts) or ".")
    units = quantities.unit_counts(of_numbers=True)
    usual = {"", quantities.usual_unit()}
    if len(quantities.numbers) > FEW_LEVELS:
        usual |= {unit for unit, _ in units.most_common(MAX_UNITS) if len(unit) <= MAX_UNIT_LENGTH}
    elif _are_answers(cells, sample, quantities, usual):
        return ColumnKind.CATEGORY
    is_read = sum(units[unit] for unit in usual) >= MIN_READ_SHARE * len(texts)
    return ColumnKind.NUMBER if is_read else _kind_of_text(name, cells)


def _are_answers(cells: Cells, sample: Cells, quantities: Quantities, usual: set[str]) -> bool:
    """Whether a few cells would not stay apart as numbers: 1, 2, 3+, or none and unknown."""
    levels = set(level_counts(sample)) | ({""} if cells.null_count else set())
    if len(levels & {"", *ANSWER_WORDS}) > 1:
        return True
    has_words = any(n > 1 for unit, n in quantities.unit_counts().items() if unit not in usual)
    return has_words and len(quantities.numbers) <= FEW_LEVELS / 2


def _are_dates(values: Cells) -> bool:
    """The parser decides, so that no column is taken for dates which it then cannot read."""
    n_dates = int(np.isfinite(to_days(values, day_first=False)).sum())
    return n_dates >= MIN_READ_SHARE * len(values) > 0


def _has_code_digits(cells: Cells) -> bool:
    """Leading zeros and very long digit strings mark codes, such as 007."""
    starts = range(0, len(cells), max(len(cells) // 2 - 50, 100))  # the start, middle and end
    examples = pa.concat_arrays([in_one_piece(cells.slice(start, 100)) for start in starts])
    n_codes = matches(examples, r"^\s*(0\d+|\d{16,})\s*$").sum()
    return n_codes > (len(examples) - examples.null_count) / 50


def _kind_of_text(name: str, cells: Cells) -> ColumnKind | SetAside:
    texts = tidy(sample_cells(cells.drop_null())).drop_null()
    counts = level_counts(texts)
    if len(counts) <= 1:
        return ColumnKind.CATEGORY
    n_words = pc.mean(pc.count_substring(texts, " ")).as_py() + 1
    if n_words >= 4 and len(counts) > 20:
        return ColumnKind.TEXT
    if pooled_share(counts) < 1 / 2:
        return ColumnKind.CATEGORY
    if matches(texts, CODE).mean() < 0.9 and not _IDENTIFIER_NAME.search(name):
        return ColumnKind.TEXT
    return ColumnKind.CATEGORY if repeats_enough(cells) else SetAside.IDENTIFIER


def counts_rows(cells: Cells, share: float = 1.0) -> bool:
    """Whether the cells are n different whole numbers that leave hardly a gap, in any order.

    Measurements such as prices may all differ too, but they are spread far more thinly. The cells
    may be a uniform sample, of this `share` of a column.
    """
    if not (is_text(cells) or is_numeric(cells.type)):
        return False
    if not _hardly_repeat(to_numbers(cells[:200])):
        return False
    numbers = to_numbers(cells)
    numbers = numbers[~np.isnan(numbers)]
    spread = 4 if (np.diff(numbers) > 0).all() and len(numbers) >= 50 else 1.1
    n, span = len(numbers) / share, np.ptp(numbers)
    # A thin sample hardly repeats even where the column does, so it has to fill its range evenly.
    is_even = span > 0.9 * n and abs(np.median(numbers) - numbers.min() - span / 2) < 0.1 * span
    return span < spread * n and _hardly_repeat(numbers) and (share == 1 or is_even)


def row_counters(sample: Mapping[str, Cells], is_drawn: Array, n_rows: int) -> list[str]:
    """The columns that count a table's `n_rows` rows, which a sample alone does not show."""
    rows = np.flatnonzero(is_drawn)
    return [name for name in sample if counts_rows(sample[name].take(rows), len(rows) / n_rows)]


def _hardly_repeat(numbers: Array) -> bool:
    """Whether these are whole numbers that all differ, but for a few gaps and repeats."""
    whole = np.unique(numbers[numbers == np.round(numbers)])
    return len(numbers) >= 10 and len(whole) >= 0.95 * len(numbers)


def likely_label_columns(X: Any, typed: Mapping[str, Any]) -> list[str]:
    """The columns of classes that are named as labels are, or else the one that is mostly blank.

    Columns that are `typed` already are passed over, and some column is always left.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"size": range(20), "kind": [*"abab", *[None] * 16]})
    >>> likely_label_columns(table, {})
    ['kind']
    """
    columns = named_columns(X)
    used = {name: c for name, c in columns.items() if typed.get(name) != ColumnKind.IGNORE}
    free = {name: c for name, c in used.items() if name not in typed and not is_opaque(c)}
    found = [name for name in free if _LABEL_NAME.fullmatch(name) and _has_classes(free[name])]
    if not found:
        blank = [name for name, cells in free.items() if _is_mostly_blank(cells)]
        found = blank if len(blank) == 1 and _has_classes(free[blank[0]]) else []
    return found if len(found) < len(used) else []


def _is_mostly_blank(cells: Cells) -> bool:
    n_filled = len(cells) - cells.null_count
    return 0 < n_filled <= MAX_FILLED * len(cells)


def _has_classes(cells: Cells) -> bool:
    """Whether there are several values, which repeat and are no fractions."""
    texts = tidy(sample_cells(cells.drop_null())).drop_null()
    has_fractions = pc.any(pc.match_substring_regex(texts, r"^-?\d*[.,]\d*[1-9]\d*$")).as_py()
    return 2 <= len(texts.unique()) <= len(texts) / 2 and not has_fractions


def pooled_share(counts: Counter[str]) -> float:
    """The share of the cells whose level is too rare for a feature of its own."""
    return 1 - sum(counts[level] for level in common_levels(counts)) / (counts.total() or 1)


def repeats_enough(cells: Cells) -> bool:
    return len(cells) - cells.null_count >= MIN_ROWS_A_CODE * len(distinct(to_text(cells))[0])


def sample_cells(cells: Cells) -> Cells:
    return cells.take(sample_indices(len(cells), _SAMPLE_ROWS, 0))


def has_word(name: str, words: str) -> bool:
    """Whether a column's name, in any style of joining its words, has one of `words`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return bool(re.search(rf"(^|[^a-z])({words})([^a-z]|$)", spaced))
