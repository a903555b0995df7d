"""What a member of the stack must do."""

from collections.abc import Sequence
from typing import Self

from semikernel.auto.index import EncodedRows, RowIndex
from semikernel.auto.index.candidates import Candidate
from semikernel.auto.labeled_set import LabeledClasses, LabeledSet
from semikernel.core.storable import Storable
from semikernel.core.types import Array


class Member(Storable):
    """A regression on `LabeledSet.targets`.

    For classes, its scores thus estimate each class's probability, minus its share of the labels.

    A subclass needs a `name`, a `fit` that sets `held_out_`, and `scores`. To be saved it needs a
    tag, and lists in `_stored` the attributes that `scores` reads. All else has a default.

    A member is made once for an index, without labels, and each fit takes a shallow copy of it.

    Attributes
    ----------
    name : str
        Its key in `SemiKernelClassifier.kernel_weights_`.
    held_out_ : ndarray of shape (inducing points, outputs)
        Each inducing point's scores from a fit that saw nothing of its label.
    odds : float
        Its prior weight in the stack.
    needs_classes : bool
        Whether it reads the codes as classes, and so suits no other kind of label.
    is_threaded : bool
        Whether its fit keeps all cores busy by itself, and so is not run beside the others.
    is_transductive : bool
        Whether it scores only the sample of the index. It then has `node_scores` in place of
        `scores`, and the final graph carries those to all other rows.
    is_wide : bool
        Whether it sees more of a row than a view does, such as all n-grams of a text. The more
        weight such members have, the less the graph counts.
    picks_columns : bool
        Whether it singles out columns. Its weight then goes to the important columns when the
        metric is learned.
    importances_ : ndarray or None
        How much each standardized column matters, if it can tell.
    candidates_ : sequence of (Candidate, float)
        The kernels on views of which it is the mean, if any, and their shares. Its weight then
        goes to their views when the metric is learned.
    """

    name: str
    held_out_: Array
    odds: float = 1
    needs_classes = False
    is_threaded = False
    is_transductive = False
    picks_columns = False
    is_wide = False
    importances_: Array | None = None
    candidates_: Sequence[tuple[Candidate, float]] = ()

    def suits(self, labels: LabeledSet) -> bool:
        """Whether it has a chance to count with these labels. If not, it is spared the fit."""
        return not self.needs_classes or isinstance(labels, LabeledClasses)

    def fit(self, labels: LabeledSet) -> Self:
        raise NotImplementedError

    def scores(self, rows: EncodedRows) -> Array:
        """One row of scores for each row, which depends on that row alone."""
        raise NotImplementedError

    def node_scores(self, index: RowIndex) -> Array:
        """The scores of the nodes; or of the sample, which comes first among them."""
        return index.on_nodes(self.scores)

    def shares_by_name(self) -> dict[str, float]:
        """How its weight is reported."""
        return {self.name: 1}
