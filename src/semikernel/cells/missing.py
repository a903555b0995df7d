"""The ways to write that a value is missing, and where each of them counts.

| Where | Missing are |
| --- | --- |
| Numbers, dates and texts | All of `MISSING` |
| Categories | `MISSING` without `MAYBE_LEVELS` |
| The target | `UNLABELED_MARKS`, and `MAYBE_UNLABELED` if nothing else marks unlabeled rows |
| Two copies of a row | `NULL_SPELLINGS`, since only a program turns an empty cell into a word |
"""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells.arrow import Cells, trimmed

#: What programs write for an empty cell. Stored hashes of rows depend on this list.
NULL_SPELLINGS = frozenset({"na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>"})
#: What a spreadsheet shows where a formula has no result.
_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"}
)
#: What people type where they have no value.
_TYPED = frozenset({"n.a.", "nil", "missing", "unknown", "?", ".", "-", "--", "–", "—"})

#: Every spelling, in lower case. Database dumps write \N.
MISSING = NULL_SPELLINGS | _TYPED | {"", "\\n"} | {error.lower() for error in _ERRORS}
#: A column that has several of these words tells them apart, as answers to a question.
ANSWER_WORDS = frozenset({"none", "nil", "unknown", "missing"})
#: Among categories these may well be levels: no allergy, North America, a sign.
MAYBE_LEVELS = ANSWER_WORDS | {"na", "-", "--"}
#: In a target, these mark an unlabeled row unless the user names other marks. They keep their case.
UNLABELED_MARKS = _ERRORS | {"?"}
#: These mark an unlabeled row in some targets and are a class in others. "None" and "NAT" are far
#: more often classes.
MAYBE_UNLABELED = (NULL_SPELLINGS - {"none", "nat", "#n/a"}) | {"-"}


def tidy(cells: Cells) -> Cells:
    """Lower-case text without outer spaces, and null for every spelling of a missing value."""
    text = pc.utf8_lower(trimmed(cells))
    return pc.if_else(is_among(text, MISSING), None, text)


def is_among(text: Cells, words: Collection[str]) -> Cells:
    return pc.is_in(text, pa.array(list(words), text.type))
