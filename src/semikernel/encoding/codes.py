"""Whole numbers that may be names for things: row numbers, and codes such as postcodes."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from semikernel.core.types import Array
from semikernel.encoding.cells import Cells, is_text, to_numbers

#: A code is of use once it has this many rows on average.
MIN_ROWS_A_CODE = 4
#: Without a hint in the name, evenly filled runs of so many numbers may be codes. Shorter ones
#: serve as they are, and longer ones are mostly measurements.
EVEN_RUN = range(6, 51)

_CODE_WORDS = "zip|zipcode|postcode|postal|plz|code|type|category|region|district|store|sku|mode"
_AMOUNT_WORDS = (
    "age|years?|months|weeks|days|hours|minutes|seconds|duration|count|num|n|total|amount|price"
    "|size|score|rate|percent|length|width|height|weight|quantity|qty"
)


def counts_rows(cells: Cells, share: float = 1.0) -> bool:
    """Whether the cells are n different whole numbers that leave hardly a gap, in any order.

    Measurements such as prices may all differ too, but they are spread far more thinly. The cells
    may be a uniform sample, of this `share` of a column.
    """
    if not (is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        return False
    if not hardly_repeat(to_numbers(cells[:200])):
        return False
    numbers = to_numbers(cells)
    numbers = numbers[~np.isnan(numbers)]
    spread = 4 if (np.diff(numbers) > 0).all() and len(numbers) >= 50 else 1.1
    n, span = len(numbers) / share, np.ptp(numbers)
    # A thin sample hardly repeats even where the column does, so it has to fill its range evenly.
    is_even = span > 0.9 * n and abs(np.median(numbers) - numbers.min() - span / 2) < 0.1 * span
    return span < spread * n and hardly_repeat(numbers) and (share == 1 or is_even)


def row_counters(sample: Mapping[str, Cells], is_drawn: Array, n_rows: int) -> list[str]:
    """The columns that count a table's `n_rows` rows, which a sample alone does not show."""
    rows = np.flatnonzero(is_drawn)
    return [name for name in sample if counts_rows(sample[name].take(rows), len(rows) / n_rows)]


def hardly_repeat(numbers: Array) -> bool:
    """Whether these are whole numbers that all differ, but for a few gaps and repeats."""
    whole = np.unique(numbers[numbers == np.round(numbers)])
    return len(numbers) >= 10 and len(whole) >= 0.95 * len(numbers)


def may_be_codes(name: str, numbers: Array) -> bool:
    """Whether the numbers repeat as codes do, and not as counts, ages or amounts do.

    Neighboring values of a measurement are about equally frequent, and the amounts that people
    choose are round. Codes leave holes between them, or are frequent and rare in no order.
    """
    if (numbers != np.round(numbers)).any() or has_word(name, _AMOUNT_WORDS):
        return False
    levels, counts = np.unique(numbers, return_counts=True)
    if len(levels) < 3 or len(numbers) < MIN_ROWS_A_CODE * len(levels):
        return False
    if has_word(name, _CODE_WORDS):
        return True
    if levels[0] <= 0 and len(levels) > EVEN_RUN.stop:  # amounts start at 0, codes do not
        return False
    # One value, often 0, may be far more frequent than the others in any column.
    others = np.delete(np.arange(len(levels)), counts.argmax())
    if np.average(levels[others] % 5 == 0, weights=counts[others]) > 0.6:
        return False
    is_even = np.ptp(counts) < 7 * counts.mean() ** 0.5 and np.ptp(levels) + 1 == len(levels)
    return len(levels) in EVEN_RUN if is_even else _is_jagged(levels, counts)


def _is_jagged(levels: Array, counts: Array) -> bool:
    """Whether most rows have a value that is far more frequent than the values next to it."""
    step = np.gcd.reduce(np.diff(levels).astype(np.int64))
    is_next = np.diff(levels) == step
    lower, upper = np.r_[0, counts[:-1] * is_next], np.r_[counts[1:] * is_next, 0]
    beside = np.maximum(lower, upper)
    is_inner = np.r_[
        False, np.ones(len(levels) - 2, bool), False
    ]  # limits pile rows up at the ends
    is_peak = is_inner & (counts > 2 * beside + 2 * counts**0.5)
    return is_peak.sum() >= 3 and counts[is_peak].sum() > counts[is_inner].sum() / 2


def has_word(name: str, words: str) -> bool:
    """Whether a column's name, in any style of joining its words, has one of `words`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return bool(re.search(rf"(^|[^a-z])({words})([^a-z]|$)", spaced))
