"""A fitted model's logits for any rows."""

import numpy as np

from semikernel.auto.interpolation import GraphInterpolator
from semikernel.auto.members import Member
from semikernel.auto.rows import EncodedRows
from semikernel.auto.shortcut import Shortcut
from semikernel.auto.views import View
from semikernel.core.storable import Storable
from semikernel.core.types import Array


class Predictor(Storable, tag="auto.Predictor"):
    """What the graph says of a row in the learned `view`, plus the `members`' weighted scores.

    The members have their own order of the classes, from which `columns` picks the given one.
    Where it has a `shortcut_`, that answers most rows in their place.
    """

    _stored = ("shortcut_",)
    shortcut_: Shortcut | None = None

    def __init__(
        self,
        view: View,
        interpolator: GraphInterpolator,
        members: list[tuple[Member, float]],
        columns: Array | None = None,
    ) -> None:
        self.view = view
        self.interpolator = interpolator
        self.members = members
        self.columns = columns

    def __call__(self, rows: EncodedRows) -> tuple[Array, Array]:
        """The logits and the novelty of each row."""
        shortcut = self.shortcut_
        values = shortcut(rows, self.view, self._in_full) if shortcut else self._in_full(rows)
        return values[:, :-1], np.clip(values[:, -1], 0, 1)

    def _in_full(self, rows: EncodedRows) -> Array:
        values = self.interpolator(self.view(rows.matrix))
        columns = slice(None) if self.columns is None else self.columns
        for member, weight in self.members:
            values[:, :-1] += weight * member.scores(rows)[:, columns]
        return values
