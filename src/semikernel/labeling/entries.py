"""The lines of a label log."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any, Literal, NamedTuple, TypeAlias

from semikernel.core.types import Array

#: The manual's section on the store's format says what each does.
Action: TypeAlias = Literal[
    "label",
    "keep",
    "reject",
    "rename",
    "merge",
    "retire",
    "rename_all",
    "undo",
    "offer",
    "release",
    "audit",
    "draw",
]
#: These decide no label, so there is nothing to undo in them.
HANDING_OUT = ("offer", "release", "audit", "draw")
#: The fields of an entry that name a class.
LABEL_FIELDS = ("label", "old_label", "sought", "file_label")


class Draw(NamedTuple):
    """What an audit records of one random draw.

    Attributes
    ----------
    size
        How many rows were drawn.
    among
        For each row of the whole table, whether it may have been drawn.
    n_among
        How many rows it was drawn from, if that was recorded.
    is_exact
        If not, `among` still holds the rows that had been labeled or handed out before.
    doubt
        Why it vouches for fewer rows than it might, if it does.
    rows
        Those of the drawn rows that were found, in the order drawn.
    """

    size: int
    among: Array
    n_among: int | None = None
    is_exact: bool = False
    doubt: str = ""
    rows: tuple[int, ...] = ()


class Entry(NamedTuple):
    """One thing that was decided or done.

    Attributes
    ----------
    row
        In a database, the id of a stored row. Everywhere else, a position in the table.
    label, old_label
        The class that the entry gives or speaks of; the one that a rename or the like replaces.
    origin, sought
        How the row was chosen, and the class that was being looked for.
    file_label, saw_correction
        The label that the table and the other files gave the row at the time, and whether it came
        from a file of corrections.
    undoes, draw
        The change that an "undo" names; what an "audit" records.
    change, time, annotator
        The same for all entries that were made in one step. An annotator of None marks format 1.
    """

    action: Action
    row: int | None = None
    label: Any = None
    origin: str | None = None
    old_label: Any = None
    sought: Any = None
    file_label: Any = None
    saw_correction: bool = False
    undoes: int | None = None
    draw: Any = None
    change: int = 0
    time: str = ""
    annotator: str | None = None


class Source(NamedTuple):
    """The entries of one file, or of one batch in it.

    `after` is a batch's place in the order, and `newest` that of the last batch in its file.
    """

    name: str
    kind: Literal["batch", "store", "corrections"]
    entries: list[Entry]
    after: int | None = None
    newest: int | None = None


class Change(NamedTuple):
    """One step, such as a call of `add_labels`: its number, for `undo`, and the rows it changed."""

    number: int
    rows: Array


class Spellings:
    """Writes the numbers and truth values in entries as the table's own `classes` have them.

    Python gives 1 or True, pandas saves 1.0, and a spreadsheet saves 1 and TRUE.
    """

    def __init__(self, classes: Collection[Any]) -> None:
        counts = Counter(map(_value, classes))
        self._classes = {v: label for label in classes if (v := _value(label)) and counts[v] == 1}

    def __call__(self, entries: list[Entry]) -> list[Entry]:
        return [*map(self._respelled, entries)] if self._classes else entries

    def _respelled(self, entry: Entry) -> Entry:
        labels = {name: getattr(entry, name) for name in LABEL_FIELDS}
        return entry._replace(**{n: self._classes.get(_value(c), c) for n, c in labels.items()})


def _value(label: Any) -> str:
    """What all spellings of a whole number or a truth value share; else an empty text."""
    found = re.fullmatch(r"(-?\d+|true|false)(?:[.,]0)?", str(label).lower())
    return found[1] if found else ""


def undone_changes(entries: list[Entry]) -> set[int]:
    """The changes that an undo names, unless that undo was itself undone."""
    undone: set[int] = set()
    for entry in reversed(entries):
        if entry.undoes is not None and entry.change not in undone:
            undone.add(entry.undoes)
    return undone


def is_same(first: Any, second: Any) -> bool:
    """Whether two labels name one class. A file may hold as text what Python gave as a number."""
    return first is second if first is None or second is None else str(first) == str(second)
