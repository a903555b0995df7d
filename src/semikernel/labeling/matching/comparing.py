"""Whether two cells are the same, each as its own column reads it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array
from semikernel.encoding.cells import DATE, Cells, distinct, matches, to_numbers, to_text
from semikernel.encoding.dates import Order, to_days

#: Programs keep at least six digits of a number.
ROUNDING = 1e-5
#: Whole numbers stay exact, but that a spreadsheet cuts those from the first size on to six digits,
#: and a float those from the second size on to about fifteen.
_SHOWN_WHOLE, _EXACT_WHOLE = 1e11, 1e15
#: A code with more digits than a float holds.
LONG_CODE = r"^\d{16,}$"
#: No number or date is written longer, so prose need not be parsed.
_MAX_VALUE_LENGTH = 60
_TYPOGRAPHY = {"[‘’]": "'", "[“”„]": '"', "[–—]": "-", "…": "...", "\u00a0": " "}
#: What another program may write for an empty cell.
_GAPS = pa.array(["na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"])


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
        numbers = numbers_in(values)
        dates = self.dates.of_wanted(values) if self.dates else np.full(len(values), "")
        meanings = [
            date or (text if np.isnan(number) else number)
            for text, number, date in zip(values.to_pylist(), numbers, dates, strict=True)
        ]
        codes, meanings = pd.factorize(np.array(meanings, object))
        self.codes, self.n_codes = codes[positions], len(meanings)
        is_date, is_number = dates != "", ~np.isnan(numbers)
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
            numbers = numbers_in(values.take(rest))
            nearest = np.searchsorted(self._numbers[:-1] / 2 + self._numbers[1:] / 2, numbers)
            is_same = is_same_number(numbers, self._numbers[nearest])
            codes[rest[is_same]] = self._number_codes[nearest[is_same]]
        if self.dates and len(rest := np.flatnonzero(codes < 0)):
            dates = self.dates.of_table(values.take(rest))
            codes[rest] = [self._date_codes.get(date, -1) for date in dates]
        return codes[positions]

    def _distinct(self, cells: Cells) -> tuple[pa.Array, Array]:
        if self.ascii_only:
            cells = pc.replace_substring_regex(to_text(cells), r"[^\x00-\x7f]+", "?")
        return distinct(plain(cells))


class _DateKeys:
    """Reads the dates of two columns, each in the order of day and month that it shows."""

    def __init__(self, wanted: Cells, sample: Cells) -> None:
        own, other = Order.of(wanted), Order.of(sample)
        own_is_open, other_is_open = (o.day_first is None and o.n_either > 0 for o in (own, other))
        is_copied = own_is_open and other.n_either > 0  # written as the table writes them
        #: Where a column leaves the order open, 4 March and 3 April cannot be told apart.
        self.is_unordered = (own_is_open or other_is_open) and not is_copied
        self._own = bool(other.day_first if own.day_first is None else own.day_first)
        self._other = bool(own.day_first if other.day_first is None else other.day_first)
        # A spreadsheet saves times without their seconds.
        has_seconds = all(
            (_seconds(distinct(c)[0], False) % 60 > 0).any() for c in (wanted, sample)
        )
        self._time = "%H:%M:%S" if has_seconds else "%H:%M"

    def of_wanted(self, values: Cells) -> Array:
        return self._keys(_seconds(values, self._own))

    def of_table(self, values: Cells) -> Array:
        return self._keys(_seconds(values, self._other))

    def _keys(self, seconds: Array) -> Array:
        keys = np.full(len(seconds), "", object)
        is_date = ~np.isnan(seconds)
        dates = pd.DatetimeIndex(seconds[is_date].astype("int64").astype("datetime64[s]"))
        parts = np.column_stack([dates.month, dates.day])
        parts = np.sort(parts, axis=1) if self.is_unordered else parts
        rest = dates.strftime(f"%Y {self._time}")
        keys[is_date] = [f"{a} {b} {r}" for (a, b), r in zip(parts.tolist(), rest, strict=True)]
        return keys


def cell_hashes(cells: Cells, in_any_order: bool) -> Array:
    """64 bits for each cell, which saving the table in another format does not change.

    With `in_any_order`, 4 March is like 3 April, since some cells may not show which they mean.
    """
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)
    values, positions = distinct(to_text(cells))
    text = plain(values)
    numbers, seconds = numbers_in(text), _seconds(text, False)
    with np.errstate(over="ignore"):
        numbers = np.where(numbers % 1 == 0, numbers, numbers.astype(np.float32))
    if in_any_order:
        seconds = np.fmin(seconds, _seconds(text, True))
        dates = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
        low, high = np.sort([dates.month, dates.day], axis=0)
        seconds = ((dates.year.to_numpy(float) * 13 + low) * 32 + high) * 86_400 + seconds % 86_400
    numbers = np.where(np.isnan(seconds), numbers, seconds // 60) + 0.0  # -0 is 0
    hashes = pd.util.hash_array(numbers)
    is_text = np.isnan(numbers)
    texts = text.filter(is_text).to_numpy(zero_copy_only=False)
    hashes[is_text] = pd.util.hash_array(texts, categorize=False)
    return hashes[positions]


def plain(cells: Cells) -> Cells:
    """Text without what programs change: case, typography, spacing, a formula's guard."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(to_text(cells).cast(pa.large_string())))
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFD")
        for typeset, typed in _TYPOGRAPHY.items():
            text = pc.replace_substring_regex(text, typeset, typed)
    text = pc.replace_substring_regex(text.fill_null(""), r"^'", "")
    text = pc.replace_substring_regex(text, r"\s\s+|[\t\n\r]", " ")
    return pc.if_else(pc.is_in(text, _GAPS), "", text)


def _short(text: Cells) -> Cells:
    return pc.if_else(pc.less_equal(pc.binary_length(text), _MAX_VALUE_LENGTH), text, None)


def numbers_in(text: Cells) -> Array:
    numbers = to_numbers(_short(text))
    return np.where(np.isfinite(numbers) & ~matches(text, LONG_CODE), numbers, np.nan)


def _seconds(values: Cells, day_first: bool) -> Array:
    """Whole seconds since 1970, and NaN for what is no date."""
    text = _short(plain(values))
    seconds, is_date = np.full(len(text), np.nan), matches(text, DATE)
    if is_date.any():
        seconds[is_date] = np.floor(to_days(text.filter(is_date), day_first) * 86_400 + 1e-4)
    return seconds


def is_same_number(first: Array, second: Array) -> Array:
    """Whether two numbers are one, of which a program has dropped some last digits."""
    is_same = first == second
    limit = _SHOWN_WHOLE if _is_cut(first) or _is_cut(second) else _EXACT_WHOLE
    with np.errstate(invalid="ignore"):
        is_exact = (first % 1 == 0) & (second % 1 == 0) & (np.abs(first) < limit)
    is_close = np.isclose(first, second, rtol=ROUNDING, atol=1e-9) & ~is_same & ~is_exact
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
