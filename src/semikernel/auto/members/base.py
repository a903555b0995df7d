"""What a member of the mix must do."""

from typing import Self

from semikernel.auto.rows import EncodedRows
from semikernel.auto.supervision import Supervision
from semikernel.core.storable import Storable
from semikernel.core.types import Array


class Member(Storable):
    """A model whose scores estimate each class's probability, minus its share of the labels.

    An index holds its members without labels, and each fit takes a shallow copy of them.

    Attributes
    ----------
    name : str
    odds : float
        Its weight in the mix before any label is seen, against 1 for the kernels on the views.
    is_threaded : bool
        Whether its fit keeps all cores busy by itself, and so is not run beside the others.
    held_out_ : ndarray of shape (anchors, Q)
        Each anchor's scores from a fit that saw nothing of its label.
    """

    name: str
    odds: float
    is_threaded = False
    held_out_: Array

    def suits(self, labels: Supervision) -> bool:
        """Whether it has a chance to count with these labels. If not, it is spared the fit."""
        return True

    def fit(self, labels: Supervision) -> Self:
        raise NotImplementedError

    def scores(self, rows: EncodedRows) -> Array:
        """One row of scores for each row, which depends on that row alone."""
        raise NotImplementedError
