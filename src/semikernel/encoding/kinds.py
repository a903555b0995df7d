"""The roles that the columns of a table can have, and the kinds of features that they make."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

from sklearn.base import TransformerMixin


class ColumnKind(StrEnum):
    """The type of a column. Users and model files give the plain strings, so compare with `==`."""

    NUMBER = "number"
    CATEGORY = "category"
    TEXT = "text"
    DATE = "date"
    DATE_DMY = "date-dmy"
    DATE_MDY = "date-mdy"
    VECTOR = "vector"
    IGNORE = "ignore"
    #: Paths of image files. An embedder takes the place of this type before the table is encoded.
    IMAGE = "image"
    #: What a fitted encoder reports for a column that it has given to an embedder.
    EMBEDDING = "embedding"

    __repr__ = str.__repr__  # messages quote types as a user would write them


class SetAside(StrEnum):
    """Why a column makes no features, in the words of the summary."""

    IGNORED = "ignored"
    #: This and `LEAK` can be given in the place of a type: a sample of the rows may not show it.
    IDENTIFIER = "identifier"
    CONSTANT = "constant"
    UNSUPPORTED = "unsupported type"
    ADDED = "added by semikernel"
    LEAK = "gives the label away"

    __repr__ = str.__repr__


#: What becomes of a column: it is read as a type, set aside, or given to an embedder.
ColumnRole: TypeAlias = ColumnKind | SetAside | TransformerMixin
#: The types that a `TableEncoder` can be given.
GIVEN_KINDS = [kind for kind in ColumnKind if kind not in (ColumnKind.IMAGE, ColumnKind.EMBEDDING)]
GroupKind: TypeAlias = Literal["numbers", "categories", "text", "vector"]


@dataclass(frozen=True)
class ColumnGroup:
    """Columns `start` to `stop` of an encoded table.

    "numbers" are on their own scale, with gaps filled. "categories" are one-hot.
    "text" and "vector" rows have unit length, or are zero where the cell is empty.
    """

    name: str
    kind: GroupKind
    start: int
    stop: int


# The columns that semikernel adds to a table, which must never become features.

#: Where a suggested row stands in the file that it came from.
SOURCE_ROW = "source_row"
#: The same, for a row that was drawn at random.
AUDIT_ROW = "audit_row"
#: A batch's place in the order and, for an audit, the rows that it was drawn from.
BATCH_RECORD = "batch_record"
_SUFFIXES = (
    *("predicted", "confidence", "novelty", "status", "new_cluster"),
    *("source", "annotator", "original"),
)


def predicted_targets(names: Collection[str]) -> list[str]:
    return [name.removesuffix("_predicted") for name in names if name.endswith("_predicted")]


def added_for(target: str, names: Collection[str]) -> list[str]:
    """Those of `names` that an earlier run added for `target`."""
    if f"{target}_predicted" not in names:
        return []
    fixed = [f"{target}_{suffix}" for suffix in _SUFFIXES]
    return [name for name in names if name in fixed or name.startswith(f"{target}_probability_")]


def added_columns(names: Collection[str]) -> set[str]:
    """Those of `names` that any earlier run added."""
    targets = predicted_targets(names)
    return {
        SOURCE_ROW,
        AUDIT_ROW,
        BATCH_RECORD,
        *(name for target in targets for name in added_for(target, names)),
    }
