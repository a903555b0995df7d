"""Column groups: the parts of an encoded table that a model can weigh separately."""

from typing import Literal, TypeAlias

from semikernel.core.storable import Storable

GroupKind: TypeAlias = Literal["numbers", "categories", "text", "vector"]


class ColumnGroup(Storable):
    """Columns `start` to `stop` of an encoded table.

    "numbers" are on their own scale, with gaps filled. "categories" are one-hot.
    "text" and "vector" rows have unit length, or are zero where the cell is empty.
    """

    def __init__(
        self,
        name: str,
        kind: GroupKind,
        start: int,
        stop: int,
    ) -> None:
        self.name = name
        self.kind = kind
        self.start = start
        self.stop = stop
