"""A fitted model's logits for any rows."""

import numpy as np

from semikernel.auto.interpolation import GraphInterpolator
from semikernel.auto.members import Member
from semikernel.auto.rows import EncodedRows
from semikernel.auto.views import View
from semikernel.core.storable import Storable
from semikernel.core.types import Array


class Predictor(Storable):
    """What the graph says of a row in the learned `view`, plus the `members`' weighted scores."""

    def __init__(
        self, view: View, interpolator: GraphInterpolator, members: list[tuple[Member, float]]
    ) -> None:
        self.view = view
        self.interpolator = interpolator
        self.members = members

    def __call__(self, rows: EncodedRows) -> tuple[Array, Array]:
        """The logits and the novelty of each row."""
        values = self.interpolator(self.view(rows.matrix))
        logits = values[:, :-1]
        for member, weight in self.members:
            logits += weight * member.scores(rows)
        return logits, np.clip(values[:, -1], 0, 1)
