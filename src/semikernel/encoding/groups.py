"""Column groups: the parts of an encoded table that a model can weigh separately."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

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
