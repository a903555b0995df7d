"""Cells as people type them: numbers, dates and the many ways of leaving a gap."""

import re
from collections import Counter
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from semikernel.core.types import Array

Cells: TypeAlias = pa.Array | pa.ChunkedArray

GAPS = pa.array(
    [
        *("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nil", "<na>", "\\n", "missing"),
        *("unknown", "?", ".", "-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
    ]
)
_TRUTHS = pa.array(["false", "true", "no", "yes"])
_PLAIN_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp|chf)"
_AFFIX = r"[^\d.,]{0,8}"
#: A number such as 1,234, whose mark may be for decimals or for thousands.
EITHER_MARK = rf"^{_AFFIX}[1-9]\d{{0,2}}[.,]\d{{3}}{_AFFIX}$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_DAY_AND_MONTH = r"^(?P<first>\d\d?)(?P<mark>[./-])(?P<second>\d\d?)[./-](?:\d\d|\d{4})\b"
#: A spreadsheet may show a date as a count of days; these are the years 1954 to 2091.
SERIAL_DATE, _SERIAL_1970 = r"^[2-6]\d{4}(\.\d+)?$", 25569
DATE = (
    rf"^(([a-z]{{3,9}},? )?(\d{{4}}-\d\d|\d{{4}}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{{4}}"
    rf"|\d\d?[/-]\d\d?[/-]\d\d|\d\d\.\d\d\.\d\d|\d\d?[ -]{_MONTH},?[ -]\d{{2,4}}"
    rf"|{_MONTH} (\d\d?(st|nd|rd|th)?,? )?\d{{4}})((t|,? ){_TIME} ?(z|utc|gmt|[+-][\d:]+)?)?"
    rf"|{_TIME})$"
)


def is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def is_opaque(cells: Cells) -> bool:
    """Whether the cells are lists, records, bytes or the like."""
    return pa.types.is_nested(cells.type) or bool(re.search("binary|extension", str(cells.type)))


def to_text(cells: Cells) -> Cells:
    if is_opaque(cells):
        return pa.array([None if v is None else str(v) for v in cells.to_pylist()], pa.string())
    return cells if cells.type == pa.string() else cells.cast(pa.large_string())


def tidy(cells: Cells) -> Cells:
    """Lower-case text without outer spaces, and null for every spelling of a gap."""
    text = to_text(cells)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFKD")
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return pc.if_else(pc.is_in(text, GAPS), None, text)


def in_one_piece(cells: Cells) -> pa.Array:
    return cells if isinstance(cells, pa.Array) else cells.combine_chunks()


def distinct(cells: Cells) -> tuple[pa.Array, Array]:
    """The distinct values, null included, and each cell's position among them."""
    encoded = in_one_piece(cells).dictionary_encode("encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def matches(text: Cells, pattern: str) -> Array:
    """Whether each cell holds the regular expression; a gap does not."""
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def to_numbers(cells: Cells) -> Array:
    """Floats, with NaN for gaps and for text that is no number."""
    if pa.types.is_duration(cells.type):
        return cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    # Whole numbers parse three times as fast. A cast that fails is slow, so a few cells go first.
    for kind in (pa.int32(), pa.float64()) if is_text(cells) else (pa.float64(),):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells.slice(0, 32).cast(kind, safe=False)
            numbers = cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
            return numbers.astype(np.float64, copy=False)
    values, positions = distinct(to_text(cells))
    text = tidy(values)
    truth = pc.index_in(text, _TRUTHS).to_numpy(zero_copy_only=False) % 2
    numbers = np.where(np.isnan(truth), _plain_numbers(text), truth)
    styled = np.isnan(numbers) & matches(text, r"\d")
    numbers[styled] = _styled_numbers(text.filter(styled))
    return numbers[positions]


def _plain_numbers(text: Cells) -> Array:
    plain = pc.if_else(matches(text, _PLAIN_NUMBER), text, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _styled_numbers(text: Cells) -> Array:
    """Read 1,234.5 and 1.234,5 and $ 12 and (3) and 4%. A comma before three digits groups."""
    scale = np.where(matches(text, "%$"), 100, 1)
    for pattern, replacement in [
        (rf"^'| *({_CURRENCY}|%$) *", ""),
        (r"^[−–](.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3"),
    ]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    for marks, decimal in [(",'’ ", r"\."), (".'’ ", ",")]:
        grouped = matches(text, rf"^[+-]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+({decimal}\d*)?$")
        text = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{marks}]", ""), text)
    return _plain_numbers(pc.replace_substring(text, ",", ".")) / scale


def mark_votes(text: Cells) -> Counter[str]:
    """For the point and the comma, how many cells are numbers only with that decimal mark."""
    text = text.filter(~matches(text, EITHER_MARK))
    votes = Counter[str]()
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}([{other}'’ \x{{a0}}\x{{202f}}]\d{{3}})"
        number = rf"(\d*|{grouped}+)[{mark}]\d+([eE][+-]?\d+)?"
        # Without decimals, 1.234.567 could be a version and 1,234,567 a list, so they don't vote.
        votes[mark] = int(matches(text, f"^{_AFFIX}{number}{_AFFIX}$").sum())
    return +votes


def common_unit(cells: Cells) -> str:
    """The unit that nearly all cells have after a number, as in "5.1 cm", or else ""."""
    text = tidy(cells).drop_null()
    found = pc.extract_regex(text, r"^[+-]?\d[\d.,]*(?P<unit> ?[\pL°][\pL/]{0,7}\d?)$").drop_null()
    units = Counter(unit.strip() for unit in pc.struct_field(found, "unit").to_pylist())
    return next((unit for unit, count in units.items() if count >= 0.9 * len(text)), "")


def to_keys(values: Cells) -> list[str]:
    """What values share if they differ only in case, spaces or a number's spelling; "" for gaps."""
    numbers = to_numbers(to_text(values))
    return [
        f"{number + 0.0:.15g}" if abs(number) < 1e15 else " ".join((text or "").split())
        for text, number in zip(tidy(values).to_pylist(), numbers.tolist(), strict=True)
    ]


def is_day_first(cells: Cells) -> bool | None:
    """Whether dates such as 03/04/2024 begin with the day, or None if the cells do not tell."""
    parts = _day_and_month(cells)
    first, second = (to_numbers(pc.struct_field(parts, name)) for name in ("first", "second"))
    if (first > 12).any() or matches(pc.struct_field(parts, "mark"), r"\.").any():
        return True
    return False if (second > 12).any() else None


def needs_order(cells: Cells) -> bool:
    """Whether any date depends on the order of day and month."""
    return len(_day_and_month(cells)) > 0


def _day_and_month(cells: Cells) -> Cells:
    text = tidy(cells[:0] if pa.types.is_temporal(cells.type) else cells)
    return pc.extract_regex(text.filter(matches(text, _DAY_AND_MONTH)), _DAY_AND_MONTH)


def to_days(cells: Cells, day_first: bool) -> Array:
    """Days since 1970, with NaN for gaps and for text that is no date."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if is_text(cells) or pa.types.is_temporal(cells.type):
            cells.slice(0, 32).cast(pa.timestamp("us"), safe=False)
            times = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    values, positions = distinct(cells)
    text = tidy(values)
    days = _plain_numbers(pc.if_else(matches(text, SERIAL_DATE), text, None)) - _SERIAL_1970
    text = pc.if_else(matches(text, DATE), text, None)
    text = pc.utf8_upper(pc.replace_substring_regex(text, rf"^({_TIME})$", r"1970-01-01 \1"))
    left = pd.Series(text.to_numpy(zero_copy_only=False)).dropna()
    # The last way reads anything, but a cell at a time.
    for way in ("ISO8601", "guess", "mixed"):
        if left.empty:
            break
        dayfirst = day_first and bool(re.match(_DAY_AND_MONTH, left.iloc[0]))
        form = guess_datetime_format(left.iloc[0], dayfirst) if way == "guess" else way
        if form is None:
            continue
        dates = pd.to_datetime(left, format=form, dayfirst=dayfirst, errors="coerce", utc=True)
        days[left.index] = (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
        left = left[dates.isna()]
    return days[positions]
