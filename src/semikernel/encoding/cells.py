"""Cells as people type them: numbers, dates and the many ways of leaving a gap."""

import re
from collections import Counter
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.types import Array

Cells: TypeAlias = pa.Array | pa.ChunkedArray

GAPS = pa.array(
    [
        *("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "nil", "<na>", "\\n", "missing"),
        *("unknown", "?", ".", "-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
        *("#name?", "#null!", "#spill!", "#calc!"),
    ]
)
#: Gaps among numbers, which among levels may well be answers: no allergy, North America, a sign.
ANSWERS = ("none", "nil", "unknown", "missing", "na", "-", "--")
_TRUTHS = pa.array(["false", "true", "no", "yes", "n", "y"])
_PLAIN_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp|chf)"
#: What may stand before or after a number: a sign, a currency, a unit.
AFFIX = r"[^\d.,]{0,8}"
#: A number such as 1,234, whose mark may be for decimals or for thousands.
EITHER_MARK = rf"^{AFFIX}[1-9]\d{{0,2}}[.,]\d{{3}}{AFFIX}$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
DATE = (
    rf"^(([a-z]{{3,9}},? )?(\d{{4}}-\d\d|\d{{4}}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{{4}}"
    rf"|\d\d?[/-]\d\d?[/-]\d\d|\d\d\.\d\d\.\d\d|\d\d?[ -]{_MONTH},?[ -]\d{{2,4}}"
    rf"|{_MONTH} (\d\d?(st|nd|rd|th)?,? )?\d{{4}})((t|,? ){TIME} ?(z|utc|gmt|[+-][\d:]+)?)?"
    rf"|{TIME})$"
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


def trimmed(cells: Cells) -> Cells:
    """Text without outer spaces, in one form of Unicode."""
    text = to_text(cells)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFKD")
    return pc.utf8_trim_whitespace(text)


def tidy(cells: Cells) -> Cells:
    """Lower-case text without outer spaces, and null for every spelling of a gap."""
    text = pc.utf8_lower(trimmed(cells))
    return pc.if_else(pc.is_in(text, GAPS), None, text)


def in_one_piece(cells: Cells) -> pa.Array:
    return cells if isinstance(cells, pa.Array) else cells.combine_chunks()


def distinct(cells: Cells) -> tuple[pa.Array, Array]:
    """The distinct values, null included, and each cell's position among them."""
    cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
    encoded = in_one_piece(cells).dictionary_encode("encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def matches(text: Cells, pattern: str) -> Array:
    """Whether each cell holds the regular expression; a gap does not."""
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def cast_numbers(cells: Cells) -> Array | None:
    """Floats, if Arrow reads every cell as a number. That is the quick way, and the usual one."""
    if pa.types.is_duration(cells.type):
        return cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    # Whole numbers parse three times as fast. A cast that fails is slow, so a few cells go first.
    for kind in (pa.int32(), pa.float64()) if is_text(cells) else (pa.float64(),):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells.slice(0, 32).cast(kind, safe=False)
            numbers = cells.cast(kind, safe=False).to_numpy(zero_copy_only=False)
            return numbers.astype(np.float64, copy=False)
    return None


def to_numbers(cells: Cells, decimal: str = ".") -> Array:
    """Floats, with NaN for gaps and for text that is no number.

    `decimal` settles the cells that could be read either way, such as 1,234.
    """
    if (decimal == "." or not is_text(cells)) and (numbers := cast_numbers(cells)) is not None:
        return numbers
    values, positions = distinct(to_text(cells))
    text = tidy(values)
    truth = pc.index_in(text, _TRUTHS).to_numpy(zero_copy_only=False) % 2
    numbers = np.where(np.isnan(truth), _plain_numbers(text), truth)
    styled = np.isnan(numbers) & text.is_valid().to_numpy(zero_copy_only=False)
    if decimal == ",":
        styled |= matches(text, EITHER_MARK)
    numbers[styled] = _styled_numbers(text.filter(styled), decimal)
    return numbers[positions]


def _plain_numbers(text: Cells) -> Array:
    plain = pc.if_else(matches(text, _PLAIN_NUMBER), text, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _styled_numbers(text: Cells, decimal: str) -> Array:
    """Read 1,234.5 and 1.234,5 and $ 12 and (3) and 4%."""
    scale = np.where(matches(text, "%$"), 100, 1)
    for pattern, replacement in [
        (rf"^'| *({CURRENCY}|%$) *", ""),
        (r"^[−–](.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3"),
    ]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    other = "," if decimal == "." else "."
    for mark, marks in [(decimal, f"{other}'’ "), (other, f"{decimal}'’ ")]:
        groups = rf"[1-9]\d{{0,2}}(([{marks}]\d{{3}})*|([{marks}]\d\d)+)[{marks}]\d{{3}}"
        grouped = matches(text, rf"^[+-]?{groups}([{mark}]\d*)?$")
        if mark == other:
            grouped &= ~matches(text, EITHER_MARK)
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
        votes[mark] = int(matches(text, f"^{AFFIX}{number}{AFFIX}$").sum())
    return +votes


def to_keys(values: Cells) -> list[str]:
    """What values share if they differ only in case, spaces or a number's spelling; "" for gaps."""
    numbers = to_numbers(to_text(values))
    return [
        f"{number + 0.0:.15g}" if abs(number) < 1e15 else " ".join((text or "").split())
        for text, number in zip(tidy(values).to_pylist(), numbers.tolist(), strict=True)
    ]
