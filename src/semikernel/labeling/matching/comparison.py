"""Comparing the cells of two copies of a table.

Two cells are the same if they mean the same, each as its own column reads it. Where they differ,
a spreadsheet's damage, another code page or one rule for the whole column may explain that.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    DATE,
    NULL_SPELLINGS,
    Cells,
    DateOrder,
    distinct,
    is_among,
    is_numeric,
    matches,
    to_days,
    to_numbers,
    to_text,
)
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like
from semikernel.io.tables.input_file import CODE_PAGES

#: Programs keep at least six digits of a number.
_ROUNDING = 1e-5
#: Whole numbers stay exact, but that a spreadsheet cuts those from the first size on to six digits,
#: and a float those from the second size on to about fifteen.
_SHOWN_WHOLE, _EXACT_WHOLE = 1e11, 1e15
#: A code with more digits than a float holds.
_LONG_CODE = r"^\d{16,}$"
#: No number or date is written longer, so prose need not be parsed.
_MAX_VALUE_LENGTH = 60
_TYPOGRAPHY = {"[‘’]": "'", "[“”„]": '"', "[–—]": "-", "…": "...", "\u00a0": " "}
#: A date, or a duration that a spreadsheet takes for a time.
_DATE_OR_CLOCK = rf"{DATE}|^\d+:\d\d(:\d\d)?(\.\d+)?$"
_FORMULA = r"^[=+@-]\D"
#: So many pairs of numbers do not lie on a line by chance.
_MIN_RESCALED = 6
#: Fewer different texts may be in two columns by chance.
_MIN_TEXTS = 3


class CellCodes:
    """One column of some wanted rows. Cells that mean the same have the same code.

    Parameters
    ----------
    wanted, sample
        The rows' cells, and cells of the table in which they are looked for.
    ascii_only
        Whether to disregard all other letters, which another code page would change.
    """

    def __init__(self, wanted: Cells, sample: Cells, ascii_only: bool = False) -> None:
        self.ascii_only = ascii_only
        values, positions = self._distinct(wanted)
        self.dates = _DateKeys(values, sample) if matches(values, DATE).any() else None
        numbers = _numbers_in(values)
        dates = self.dates.of_wanted(values) if self.dates else np.full(len(values), np.nan)
        is_date, is_number = ~np.isnan(dates), ~np.isnan(numbers)
        meanings = np.where(is_number, numbers, values.to_numpy(zero_copy_only=False))
        meanings[is_date] = [f"Date {date}" for date in dates[is_date]]  # texts are in lower case
        codes, meanings = pd.factorize(meanings)
        self.codes, self.n_codes = codes[positions], len(meanings)
        self._texts, self._text_codes = values.filter(~is_date), codes[~is_date]
        self._date_codes = dict(zip(dates[is_date], codes[is_date], strict=True))
        self._numbers, first = np.unique(numbers[is_number], return_index=True)
        self._number_codes = codes[is_number][first]

    def codes_of(self, cells: Cells) -> Array:
        """The code of each of the table's cells, or -1 if no wanted cell is like it."""
        values, positions = self._distinct(cells)
        known = pc.index_in(values, self._texts).fill_null(-1).to_numpy()
        codes = np.append(self._text_codes, -1)[known]
        if len(self._numbers) and len(rest := np.flatnonzero(codes < 0)):
            numbers = _numbers_in(values.take(rest))
            nearest = np.searchsorted(self._numbers[:-1] / 2 + self._numbers[1:] / 2, numbers)
            is_same = _is_same_number(numbers, self._numbers[nearest])
            codes[rest[is_same]] = self._number_codes[nearest[is_same]]
        if self.dates and len(rest := np.flatnonzero(codes < 0)):
            dates = self.dates.of_table(values.take(rest))
            codes[rest] = [self._date_codes.get(date, -1) for date in dates]
        return codes[positions]

    def _distinct(self, cells: Cells) -> tuple[pa.Array, Array]:
        if self.ascii_only:
            cells = pc.replace_substring_regex(to_text(cells), r"[^\x00-\x7f]+", "?")
        return distinct(_normalized(cells))


class _DateKeys:
    """Reads the dates of two columns, each in the order of day and month that it shows."""

    def __init__(self, wanted: Cells, sample: Cells) -> None:
        own, other = DateOrder.of(wanted), DateOrder.of(sample)
        is_copied = own.is_open and other.n_either > 0  # written as the table writes them
        #: Where a column leaves the order open, 4 March and 3 April cannot be told apart.
        self.is_unordered = (own.is_open or other.is_open) and not is_copied
        self._own = bool(other.day_first if own.day_first is None else own.day_first)
        self._other = bool(own.day_first if other.day_first is None else other.day_first)
        # A spreadsheet saves times without their seconds.
        self._step = 1 if _has_seconds(wanted) and _has_seconds(sample) else 60

    def of_wanted(self, values: Cells) -> Array:
        return self._keys(_seconds(values, self._own))

    def of_table(self, values: Cells) -> Array:
        return self._keys(_seconds(values, self._other))

    def _keys(self, seconds: Array) -> Array:
        return (_in_either_order(seconds) if self.is_unordered else seconds) // self._step


def _in_either_order(seconds: Array) -> Array:
    """A number for each time, which is the same with day and month exchanged."""
    dates = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    low, high = np.sort([dates.month, dates.day], axis=0)
    return ((dates.year.to_numpy(float) * 13 + low) * 32 + high) * 86_400 + seconds % 86_400


def cell_hashes(cells: Cells, in_any_order: bool) -> Array:
    """64 bits for each cell, which saving the table in another format does not change.

    With `in_any_order`, 4 March is like 3 April, since some cells may not show which they mean.
    """
    if is_numeric(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)
    values, positions = distinct(to_text(cells))
    text = _normalized(values)
    numbers, seconds = _numbers_in(text), _seconds(text, False)
    with np.errstate(over="ignore"):
        numbers = np.where(numbers % 1 == 0, numbers, numbers.astype(np.float32))
    if in_any_order:
        seconds = _in_either_order(np.fmin(seconds, _seconds(text, True)))
    numbers = np.where(np.isnan(seconds), numbers, seconds // 60) + 0.0  # -0 is 0
    hashes = pd.util.hash_array(numbers)
    is_text = np.isnan(numbers)
    texts = text.filter(is_text).to_numpy(zero_copy_only=False)
    hashes[is_text] = pd.util.hash_array(texts, categorize=False)
    return hashes[positions]


def _normalized(cells: Cells) -> Cells:
    """Text without what programs change: case, typography, spacing, a formula's guard."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(to_text(cells).cast(pa.large_string())))
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFD")
        for typeset, typed in _TYPOGRAPHY.items():
            text = pc.replace_substring_regex(text, typeset, typed)
    text = pc.replace_substring_regex(text.fill_null(""), r"^'", "")
    text = pc.replace_substring_regex(text, r"\s\s+|[\t\n\r]", " ")
    return pc.if_else(is_among(text, NULL_SPELLINGS), "", text)


def _short(text: Cells) -> Cells:
    return pc.if_else(pc.less_equal(pc.binary_length(text), _MAX_VALUE_LENGTH), text, None)


def _numbers_in(text: Cells) -> Array:
    numbers = to_numbers(_short(text))
    return np.where(matches(text, _LONG_CODE), np.nan, numbers)


def _seconds(values: Cells, day_first: bool) -> Array:
    """Whole seconds since 1970, and NaN for what is no date."""
    text = _short(_normalized(values))
    seconds, is_date = np.full(len(text), np.nan), matches(text, DATE)
    if is_date.any():
        seconds[is_date] = np.floor(to_days(text.filter(is_date), day_first) * 86_400 + 1e-4)
    return seconds


def _has_seconds(cells: Cells) -> bool:
    return bool((_seconds(distinct(cells)[0], day_first=False) % 60 > 0).any())


def _is_same_number(first: Array, second: Array) -> Array:
    """Whether two numbers are one, of which a program has dropped some last digits."""
    is_same = first == second
    limit = _SHOWN_WHOLE if _is_cut(first) or _is_cut(second) else _EXACT_WHOLE
    with np.errstate(invalid="ignore"):
        is_exact = (first % 1 == 0) & (second % 1 == 0) & (np.abs(first) < limit)
    is_close = np.isclose(first, second, rtol=_ROUNDING, atol=1e-9) & ~is_same & ~is_exact
    for at in np.flatnonzero(is_close):
        pair = first[at], second[at]
        is_single = pair[0] % 1 != 0 and np.float32(pair[0]) == np.float32(pair[1])
        is_same[at] = is_single or abs(pair[0] - pair[1]) <= 0.51 * max(map(_last_digit, pair))
    return is_same


def _is_cut(numbers: Array) -> bool:
    """Whether all long numbers have six digits left, and not just some codes that end in zeros."""
    return all(float(f"{n:.6g}") == n for n in numbers[np.abs(numbers) >= _SHOWN_WHOLE])


def _last_digit(number: float) -> float:
    mantissa, exponent = np.format_float_scientific(number, trim="-").split("e")
    return 10.0 ** (int(exponent) - len(mantissa.partition(".")[2]))


def is_damaged(own: Cells, other: Cells) -> Array:
    """For pairs of cells that differ, whether a spreadsheet or a labeler's note explains it.

    A spreadsheet works out a formula, takes a code for a date, or shows a date as a count of days.
    """
    own, other = _normalized(own), _normalized(other)

    def is_worked_out(formula: Cells, result: Cells) -> Array:
        is_result = matches(formula, "^=") | matches(result, r"^#\w.*[?!]$")
        is_result |= ~np.isnan(_numbers_in(result))
        return matches(formula, _FORMULA) & ~matches(result, _FORMULA) & is_result

    is_redated = matches(own, _DATE_OR_CLOCK) != matches(other, _DATE_OR_CLOCK)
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
        is_rounded |= _is_same_number(first, second) & (
            matches(to_text(own), _LONG_CODE) != matches(to_text(other), _LONG_CODE)
        )
        if is_rounded.any():
            return is_rounded
        if _is_rescaled(first[is_number], second[is_number]):
            return is_number
    own, other = _normalized(own), _normalized(other)
    # Another number, date or sole value is no new name. It marks the rows of another period.
    is_date = matches(own, _DATE_OR_CLOCK) & matches(other, _DATE_OR_CLOCK)
    if (is_number | is_date).any() or len(pc.unique(_normalized(column))) == 1:
        return np.zeros(len(own), bool)
    old, new = distinct(own)[1], distinct(other)[1]
    n_values, n_pairs = len(set(old)), len(set(zip(old, new, strict=True)))
    return np.full(len(own), n_values == len(set(new)) == n_pairs <= len(own) / 2)


def _is_rescaled(first: Array, second: Array) -> bool:
    if len(np.unique(first)) < _MIN_RESCALED or not first.any():
        return False
    factor = np.abs(second).sum() / np.abs(first).sum()
    return bool(factor and np.allclose(factor * first, second, rtol=_ROUNDING, atol=0))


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
            if pc.is_in(texts, _normalized(table[other])).true_count > len(texts) / 2:
                pairs[name] = other
                break
    return pairs


def is_prose(cells: Cells) -> bool:
    """Whether most cells are different, and have several words."""
    return bool(matches(_distinct_texts(cells), r"\S\s+\S+\s+\S").sum() > len(cells) / 2)


def is_identifier(cells: Cells) -> bool:
    """Whether each cell is a code or a whole number of its own."""
    text = _normalized(cells)
    is_code = matches(text, r"^[\w#/:-]+$") & matches(text, r"\d")
    is_code &= ~matches(text, _DATE_OR_CLOCK)
    return bool(is_code.all()) and len(pc.unique(text)) == len(text)


def _distinct_texts(cells: Cells) -> pa.Array:
    """Without gaps, numbers and dates, which unrelated columns may well share."""
    values = pc.unique(_normalized(cells))
    is_value = ~np.isnan(_numbers_in(values)) | matches(values, _DATE_OR_CLOCK)
    return values.filter(matches(values, ".") & ~is_value)
