"""Finding rows by words and values: `card "top up" -fee age>40 job=admin. text:late`."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding.cells import Cells, to_numbers, to_text
from semikernel.encoding.frames import columns_like

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TERM = re.compile(
    r'(-(?=[^\s\d]))?(?:("[^"]+"|[^\s"<>=:]+)\s*(<=|>=|[<>=]|:(?=\S))\s*)?("[^"]*"|\S+)'
)
MAX_TERMS = 20


class Term(NamedTuple):
    is_negated: bool
    column: str | None
    sign: str
    value: str


def parse(query: str, columns: Mapping[str, Cells]) -> list[Term]:
    terms = list(_terms(query, columns))
    if not 0 < len(terms) <= MAX_TERMS:
        raise InputError(f"Search for 1 to {MAX_TERMS} words or values.")
    return terms


def matching(
    terms: Sequence[Term], columns: Mapping[str, Cells], readable: Sequence[str], n_rows: int
) -> Array:
    """Which rows meet all terms. One without a column is met by any of the `readable` ones."""
    is_found = np.ones(n_rows, bool)
    for term in terms:
        is_met = np.zeros(n_rows, bool)
        for name in readable if term.column is None else [term.column]:
            is_met |= _meets(columns[name], term)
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


def _terms(query: str, columns: Mapping[str, Cells]) -> Iterator[Term]:
    for found in _TERM.finditer(query):
        minus, name, sign, value = found.groups(default="")
        alike = columns_like(name.strip('"'), columns) if name else []
        if alike:
            yield Term(bool(minus), alike[0], sign, value.strip('"'))
        elif sign in _COMPARISONS:
            raise InputError(f"There is no column {name!r}. Put a name with spaces in quotes.")
        elif text := found[0].removeprefix(minus).strip('"'):  # such as 12:30, or an address
            yield Term(bool(minus), None, ":", text)


def _meets(cells: Cells, term: Term) -> Array:
    if term.sign == ":":
        found = pc.match_substring(to_text(cells), term.value, ignore_case=True)
        return found.fill_null(False).to_numpy(zero_copy_only=False)
    (number,) = to_numbers(pa.array([term.value]))
    compare = _COMPARISONS.get(term.sign, operator.eq)
    if np.isfinite(number):
        return compare(to_numbers(cells), number)
    # Texts compare by the alphabet, which also orders dates that begin with the year.
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(to_text(cells))).fill_null("")
    texts = texts.to_numpy(zero_copy_only=False)
    return compare(texts, term.value.lower()) & ((texts != "") | (term.sign == "="))
