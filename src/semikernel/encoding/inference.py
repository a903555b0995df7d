"""Telling what kind of column some cells are, and how they are written."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.rows import sample_indices
from semikernel.encoding.cells import (
    DATE,
    Cells,
    cast_numbers,
    distinct,
    in_one_piece,
    is_opaque,
    is_text,
    mark_votes,
    matches,
    tidy,
    to_numbers,
    to_text,
)
from semikernel.encoding.codes import MIN_ROWS_A_CODE, counts_rows, hardly_repeat, has_word
from semikernel.encoding.columns import narrowed
from semikernel.encoding.dates import SERIAL_DATE
from semikernel.encoding.levels import common_levels, level_counts
from semikernel.encoding.units import Reading, is_currency
from semikernel.encoding.vectors import holds_vectors

#: The types that a user can give a column.
KINDS = ("number", "category", "text", "date", "date-dmy", "date-mdy", "vector", "ignore")
#: Given as a type, this sets a column aside and is reported as the reason.
LEAK = "gives the label away"
#: A column holds numbers or dates if this share of its cells does.
MIN_READ_SHARE = 0.8
#: Up to so many different cells are better taken as levels than as numbers in several units.
FEW_LEVELS = 20
#: A column of numbers has at most so many units, of at most so many characters.
MAX_UNITS, MAX_UNIT_LENGTH = 5, 12
#: Text such as P-3156.
CODE = r"^[a-z_.:#/-]*\d[\w.:#/-]*$"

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


def infer_kind(name: str, cells: Cells) -> str:
    """One of `KINDS`, or else the reason to set the column aside."""
    return kind_of(name, cells, plain_numbers(cells))


def plain_numbers(cells: Cells) -> Cells | None:
    """The cells as floats, if each is a plain number or empty. They need no other reading then."""
    is_other = pa.types.is_dictionary(cells.type) or pa.types.is_null(cells.type)
    numbers = None if is_other or is_opaque(cells) else cast_numbers(cells)
    return None if numbers is None or np.isinf(numbers).any() else pa.array(narrowed(numbers))


def kind_of(name: str, cells: Cells, numbers: Cells | None) -> str:
    """`infer_kind`, for a caller that has the `plain_numbers` already."""
    if numbers is None:
        if holds_vectors(cells):
            return "vector"
        if is_opaque(cells):
            return "unsupported type"
        if pa.types.is_temporal(cells.type):
            return "date"
        if pa.types.is_dictionary(cells.type):
            return _kind_of_text(name, cells)
        if (kind := _kind_in_writing(name, cells)) != "number":
            return kind
    if is_text(cells) and _has_code_digits(cells):
        return _kind_of_text(name, cells)
    if has_word(name, _DATE_WORDS) and _are_dates(tidy(sample_cells(cells)).drop_null()):
        return "date"
    read = cells if numbers is None else numbers
    if counts_rows(read) or (_SERIAL_NUMBER_NAME.search(name) and hardly_repeat(to_numbers(read))):
        return "identifier"
    if _IDENTIFIER_NAME.search(name) and not (to_numbers(read) % 1 > 0).any():
        return _kind_of_text(name, cells)
    return "number"


def _kind_in_writing(name: str, cells: Cells) -> str:
    """The kind of a column of text, which may well spell numbers or dates."""
    sample = sample_cells(cells.drop_null())
    texts = tidy(sample).drop_null()
    if matches(texts, DATE).any() and _are_dates(texts.unique()):
        return "date"
    if matches(texts, r"\d|^(true|false|yes|no)$").sum() < len(texts) / 2:
        return _kind_of_text(name, cells)
    reading = Reading.of(texts, decimal_mark(texts))
    units = reading.unit_counts(of_numbers=True)
    usual = {"", usual_unit(units)}
    if len(reading.numbers) > FEW_LEVELS:
        usual |= {unit for unit, _ in units.most_common(MAX_UNITS) if len(unit) <= MAX_UNIT_LENGTH}
    elif _are_answers(cells, sample, reading, usual):
        return "category"
    is_read = sum(units[unit] for unit in usual) >= MIN_READ_SHARE * len(texts)
    return "number" if is_read else _kind_of_text(name, cells)


def _are_answers(cells: Cells, sample: Cells, reading: Reading, usual: set[str]) -> bool:
    """Whether a few cells would not stay apart as numbers: 1, 2, 3+, or none and unknown."""
    levels = set(level_counts(sample)) | ({""} if cells.null_count else set())
    if len(levels & {"", "none", "nil", "unknown", "missing"}) > 1:
        return True
    has_words = any(n > 1 for unit, n in reading.unit_counts().items() if unit not in usual)
    return has_words and len(reading.numbers) <= FEW_LEVELS / 2


def _are_dates(values: Cells) -> bool:
    return matches(values, f"{DATE}|{SERIAL_DATE}").sum() >= MIN_READ_SHARE * len(values) > 0


def _has_code_digits(cells: Cells) -> bool:
    """Leading zeros and very long digit strings mark codes, such as 007."""
    starts = range(0, len(cells), max(len(cells) // 2 - 50, 100))  # the start, middle and end
    examples = pa.concat_arrays([in_one_piece(cells.slice(start, 100)) for start in starts])
    n_codes = matches(examples, r"^\s*(0\d+|\d{16,})\s*$").sum()
    return n_codes > (len(examples) - examples.null_count) / 50


def _kind_of_text(name: str, cells: Cells) -> str:
    texts = tidy(sample_cells(cells.drop_null())).drop_null()
    counts = level_counts(texts)
    if len(counts) <= 1:
        return "category"
    n_words = pc.mean(pc.count_substring(texts, " ")).as_py() + 1
    if n_words >= 4 and len(counts) > 20:
        return "text"
    if pooled_share(counts) < 1 / 2:
        return "category"
    if matches(texts, CODE).mean() < 0.9 and not _IDENTIFIER_NAME.search(name):
        return "text"
    return "category" if repeats_enough(cells) else "identifier"


def decimal_mark(cells: Cells) -> str:
    text = tidy(distinct(to_text(cells))[0])
    votes = mark_votes(text) if matches(text, ",").any() else Counter()
    return "," if votes[","] > votes["."] else "."


def usual_unit(counts: Counter[str]) -> str:
    """The unit that goes without saying. A sign of money may be on only some of the cells."""
    frequent = [unit for unit, _ in counts.most_common(FEW_LEVELS)]
    return next((unit for unit in frequent if unit == frequent[0] != "" or is_currency(unit)), "")


def pooled_share(counts: Counter[str]) -> float:
    """The share of the cells whose level is too rare for a feature of its own."""
    return 1 - sum(counts[level] for level in common_levels(counts)) / (counts.total() or 1)


def repeats_enough(cells: Cells) -> bool:
    return len(cells) - cells.null_count >= MIN_ROWS_A_CODE * len(distinct(to_text(cells))[0])


def sample_cells(cells: Cells) -> Cells:
    return cells.take(sample_indices(len(cells), _SAMPLE_ROWS, 0))
