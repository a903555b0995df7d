"""Finding rows by words and values: `card "top up" -fee age>40 job=admin. text:late`.

A sign is syntax only behind the name of a column. Anywhere else, as in `List<T>`, it is text.
"""

import operator
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import (
    DATE,
    Cells,
    DateOrder,
    are_durations,
    decimal_mark,
    matches,
    tidy,
    to_days,
    to_numbers,
    to_seconds,
    to_text,
    trimmed,
)
from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.frames import columns_like

MAX_TERMS = 20
#: A column's first cells tell whether it holds dates, and which decimal mark its numbers have.
_SAMPLE_CELLS = 1000
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}
_SYNONYMS = {"==": "=", "=<": "<=", "≤": "<=", "=>": ">=", "≥": ">=", "<>": "!=", "≠": "!="}

# Phones and word processors put in curly quotes, and each language has its own.
_QUOTES, _APOSTROPHES, _DASHES = '"“”„«»', "'‘’‚ʼ", "-‐–—−"
_QUOTED = rf"[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]?|[{_APOSTROPHES}].*?[{_APOSTROPHES}](?!\w)"
_WORD = re.compile(rf"{_QUOTED}|\S+")
_MINUS = re.compile(rf"[{_DASHES}](?=[^\W\d]|[{_QUOTES}{_APOSTROPHES}#@])")
_CONDITION = re.compile(
    rf"(?P<name>(?>{_QUOTED})|[^{_QUOTES}]+?)\s*(?P<sign>[<>=!]=|=[<>]|<>|[<>=≤≥≠:])\s*"
    rf"(?P<value>{_WORD.pattern})"
)
#: What would be a comparison if the table had such a column.
_LIKE_COMPARISON = re.compile(rf"((?>{_QUOTED})|[^\W\d]\w*)\s*(?:[<>]=?\s*-?\d|[!=]?=\s*\w)\S*")
_ACCENTS = r"[\x{300}-\x{36f}]*"
#: Not the rest of a Korean or Japanese syllable, which Unicode decomposes as it does accents.
_SYLLABLE_END = r"([^\x{1160}-\x{11ff}\x{3099}\x{309a}]|$)"


class QueryTerm(NamedTuple):
    is_negated: bool
    column: str | None
    sign: str
    value: str
    #: The column that was probably meant, if no row holds the term as text.
    missing_column: str = ""


def parse(query: str, columns: Mapping[str, Cells]) -> list[QueryTerm]:
    terms = list(_terms(unicodedata.normalize("NFKC", query), columns))
    if not 0 < len(terms) <= MAX_TERMS:
        raise InputError(f"Search for 1 to {MAX_TERMS} words or values.")
    return terms


def matching(
    terms: Sequence[QueryTerm], columns: Mapping[str, Cells], readable: Sequence[str], n_rows: int
) -> Array:
    """Which rows meet all terms. One without a column is met by any of the `readable` ones."""
    is_found = np.ones(n_rows, bool)
    for term in terms:
        is_met = np.zeros(n_rows, bool)
        for name in readable if term.column is None else [term.column]:
            is_met |= _meets(columns[name], term)
        if term.missing_column and not is_met.any():
            raise InputError(
                f"There is no column {term.missing_column!r}, and no row has {term.value!r}."
            )
        is_found &= is_met != term.is_negated
    return is_found


def example(columns: Mapping[str, Cells], readable: Sequence[str], prose: Sequence[str]) -> str:
    """A search that finds the first row."""
    for name in [*prose, *(readable or columns)]:
        words = (to_text(columns[name][:1])[0].as_py() or "").split()
        if words and name in prose:
            return max(re.findall(r"\w+", " ".join(words[:20])) or words, key=len)[:30]
        if len(words) == 1 and len(words[0]) < 30 and " " not in name:
            return f"{name}={words[0]}"
    return "a word"


def _terms(query: str, columns: Mapping[str, Cells]) -> Iterator[QueryTerm]:
    names = {unicodedata.normalize("NFKC", name): name for name in columns}
    while query := query.lstrip():
        is_negated = bool(_MINUS.match(query))
        query = query[is_negated:]
        if (found := _CONDITION.match(query)) and (column := _column_of(found, names)):
            sign = _SYNONYMS.get(found["sign"], found["sign"])
            is_negated ^= sign == "!="
            yield QueryTerm(is_negated, column, sign.lstrip("!"), _unquoted(found["value"]))
        elif found := _LIKE_COMPARISON.match(query):
            yield QueryTerm(is_negated, None, ":", found[0], _unquoted(found[1]))
        elif (found := _WORD.match(query)) and (text := _unquoted(found[0])):
            yield QueryTerm(is_negated, None, ":", text)
        assert found is not None
        query = query[found.end() :]


def _column_of(condition: re.Match[str], names: Mapping[str, str]) -> str | None:
    if condition["sign"] == "<" and ">" in condition["value"]:  # List<T>, beside a column "list"
        return None
    return next((names[name] for name in columns_like(_unquoted(condition["name"]), names)), None)


def _unquoted(text: str) -> str:
    if re.fullmatch(_QUOTED, text):
        return text.strip(_QUOTES if text[0] in _QUOTES else _APOSTROPHES).strip()
    return text


def _meets(cells: Cells, term: QueryTerm) -> Array:
    if term.sign == ":":
        return matches(_folded(cells), _pattern(term.value) + _SYLLABLE_END)
    compare, sample = _COMPARISONS[term.sign], tidy(cells[:_SAMPLE_CELLS]).drop_null()
    if are_durations(sample, 0.5):
        (seconds,) = to_seconds(pa.array([term.value]))
        if np.isfinite(seconds):
            return compare(to_seconds(cells), seconds)
    has_dates = 2 * matches(sample, DATE).sum() > len(sample)
    if has_dates and (sides := _sides_of_period(cells, term)) is not None:
        return compare(sides, 0)
    decimal = decimal_mark(sample) or "."
    (number,) = to_numbers(pa.array([term.value]), decimal)
    # Beyond 15 digits, floats cannot tell one identifier from the next.
    is_comparable = abs(number) < 1e15 if term.sign == "=" else np.isfinite(number)
    if is_comparable:
        return compare(to_numbers(cells, decimal), number)
    texts = _folded(cells).fill_null("")
    if term.sign == "=":
        return matches(texts, f"^{_pattern(term.value)}$")
    # As in a dictionary, the range up to "m" takes in all that begin with it.
    value = _folded(pa.array([term.value]))[0].as_py()
    starts = pc.utf8_slice_codeunits(texts, 0, len(value)).to_numpy(zero_copy_only=False)
    return compare(starts, value) & (starts != "")


def _folded(cells: Cells) -> Cells:
    """Lower-case text, with each accent as a character of its own behind its letter."""
    lower = pc.utf8_lower(trimmed(cells))
    return pc.replace_substring(pc.replace_substring(lower, "ß", "ss"), "ς", "σ")


def _pattern(text: str) -> str:
    """What finds the text among folded cells. An accent counts only where one was typed."""

    def spellings(character: str) -> str:
        alike = (group for group in (_QUOTES, _APOSTROPHES, _DASHES) if character in group)
        return next((f"[{group}]" for group in alike), rf"\x{{{ord(character):x}}}{_ACCENTS}")

    words = _folded(pa.array([text]))[0].as_py().split()
    return r"\s+".join("".join(map(spellings, word)) for word in words)


def _sides_of_period(cells: Cells, term: QueryTerm) -> Array | None:
    """-1, 0 or 1 for a date before, in or after the year, month, day or minute that is named."""
    order = DateOrder.of(cells)
    if order.is_open:
        raise InputError(
            f"The dates in {term.column!r} may begin with the day or the month, so they cannot "
            f"be compared. Search for a part of them, as in {term.column}:2024."
        )

    def times(dates: Cells) -> pd.DatetimeIndex:
        """As they are written, whatever their time zone."""
        days = to_days(dates, bool(order.day_first), in_utc=False)
        return pd.to_datetime(np.round(days * 86_400), unit="s")

    with suppress(ValueError):  # then it is a word, such as "ongoing"
        period, (start,) = pd.Period(term.value), times(pa.array([term.value]))
        period = period if pd.isna(start) else pd.Period(start, period.freq)
        if not pd.isna(period):
            when = times(cells)
            sides = (when > period.end_time).astype(int) - (when < period.start_time)
            return np.where(when.isna(), np.nan, sides)
    return None
