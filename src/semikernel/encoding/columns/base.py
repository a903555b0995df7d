"""What every encoder of a column does."""

from typing import ClassVar, Self

import numpy as np

from semikernel.cells import Cells, to_text
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.encoding.kinds import ColumnKind, GroupKind


class ColumnEncoder(Storable):
    """The encoder of the column `name`: `parse` reads cells, `fit` and `encode` take its result."""

    #: The type, as users name it.
    kind: ClassVar[ColumnKind]
    group_kind: ClassVar[GroupKind]
    #: Whether one more feature tells the gaps from the other cells.
    marks_gaps_ = False

    def __init__(self, name: str) -> None:
        self.name = name

    def parse(self, cells: Cells) -> Cells:
        return to_text(cells)

    def fit(self, values: Cells) -> Self:
        raise NotImplementedError

    def leave_room(self) -> None:
        """After `fit`: keep features for what has not occurred yet, as in a stream."""

    def follow(self, values: Cells) -> None:
        """Take in a stream's later cells, without a change of width."""

    def check(self, cells: Cells, values: Cells) -> None:
        """Raise `ColumnChangedError` if new cells are, as a whole, written another way."""

    def unseen(self, cells: Cells) -> Array | None:
        """Which new cells have a level or a gap that the fit did not; None if that is usual."""
        return None

    def encode(self, values: Cells) -> Array:
        """One row a cell, `width` wide."""
        raise NotImplementedError

    def known(self, values: Cells, features: Array) -> Array:
        """How much of each cell the `features` could take in: 0 for a gap, or for all unseen."""
        return np.count_nonzero(features, axis=1) > 0

    @property
    def width(self) -> int:
        """The number of features; 0 if the column tells nothing."""
        raise NotImplementedError

    def features(self) -> list[str]:
        """A name for each feature."""
        return [f"{self.name} ({self.kind} {number + 1})" for number in range(self.width)]
