"""What the exact and the approximate solver both offer."""

from typing import NamedTuple

from semikernel.core.types import Array, Rows
from semikernel.features.base import FeatureMap


class Expansion(NamedTuple):
    """The scores basis(x)·weights + bias."""

    weights: Array
    bias: Array


class System:
    """The graph of a kernel on the training rows, ready for any γ₁ and γ₂."""

    features: FeatureMap

    def directions(self, count: int) -> tuple[Array, Expansion]:
        """The leading eigenvalues of KSC, and its scores, with weight vectors of length 1."""
        raise NotImplementedError

    def fit(
        self, X: Rows, codes: Array, n_classes: int, gamma1: float, gamma2: float, intercept: bool
    ) -> Expansion:
        """The scores of MSS-KSC, one column a class, given the class codes of the training rows."""
        raise NotImplementedError

    def leverage(self, rows: Rows, numbers: Array) -> Array:
        """How much the last solution's score at these labeled rows follows their own code.

        `numbers` are their positions among the training rows.
        """
        raise NotImplementedError
