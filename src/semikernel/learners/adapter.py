"""Any scikit-learn classifier on any kernel."""

from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from semikernel.core.blocks import map_blocks
from semikernel.core.estimators import Classifier, any_rows, record_columns
from semikernel.core.labels import UNLABELED
from semikernel.core.rows import refuse_exact, take
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import RBF, Kernel, kernel_to_distance
from semikernel.kernels.base import fresh_kernel
from semikernel.learners.bases import KernelColumns, fit_basis
from semikernel.learners.members import fit_labeled, seeded_copy

#: A Gram matrix of this size takes 800 MB.
MAX_GRAM_ROWS = 10_000


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class KernelClassifier(MetaEstimatorMixin, Classifier):
    """Fit a kernel to all rows, and a scikit-learn classifier on it to the labeled ones.

    A classifier that takes a precomputed kernel, as `SVC` does, gets the Gram matrix in place of
    its own `kernel`. One with `metric="precomputed"` gets kernel distances. Any other gets
    features whose inner products are the kernel.

    Parameters
    ----------
    estimator
    kernel
        `RBF()` by default.
    approximation
        "auto" passes a Gram matrix of up to 10,000 labeled rows, or exact features of up to
        2·`rank`. Beyond that it passes Nyström features, on which an `SVC` is linear.
    rank
        Size of the approximation.
    unlabeled
        The value that marks unlabeled rows, besides `None` and NaN.
    random_state
        Also seeds the classifier, unless that has a seed of its own.

    Attributes
    ----------
    estimator_
    kernel_ : Kernel
    approximation_ : str
    input_ : str
        What the classifier receives: "gram", "distances" or "features".

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> KernelClassifier(SVC()).fit([[0], [1], [8], [9]], [0, -1, -1, 1]).predict([[2], [7]])
    array([0, 1])
    """

    _stored = ("estimator_", "kernel_", "basis_", "approximation_", "input_")

    def __init__(
        self,
        estimator: Any,
        kernel: Kernel | None = None,
        *,
        approximation: Approximation = "auto",
        rank: int = 500,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.kernel = kernel
        self.approximation = approximation
        self.rank = rank
        self.unlabeled = unlabeled
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any) -> Self:
        """Learn from X and the partly labeled `y`."""
        X = record_columns(self, X)
        codes = self._fit_labels(X, y, semi_supervised=False)
        self.kernel_ = fresh_kernel(self.kernel, RBF()).fit(X)
        labeled = np.flatnonzero(codes != UNLABELED)
        X = take(X, labeled)
        estimator = self._connect(seeded_copy(self.estimator, self.random_state), len(labeled))
        if self.input_ == "features":
            self.basis_, self.approximation_ = fit_basis(
                self.kernel_, X, self.approximation, self.rank, self.random_state, dual=False
            )
        else:
            refuse_exact(len(labeled), 'approximation="nystrom", and nothing "precomputed"')
            self.basis_ = KernelColumns().approximate(self.kernel_, X)
            self.approximation_ = "exact"
        inputs = map_blocks(self._inputs, X, width=self.basis_.rank_)
        self.estimator_ = fit_labeled(estimator, inputs, codes[labeled], self.classes_)
        return self

    def predict(self, X: Rows) -> Array:
        """The classifier's `predict`."""
        return self._apply("predict", X)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Rows) -> Array:
        """The classifier's `predict_proba`."""
        return self._apply("predict_proba", X)

    @_estimator_has("decision_function")
    def decision_function(self, X: Rows) -> Array:
        """The classifier's `decision_function`."""
        return self._apply("decision_function", X)

    def _connect(self, estimator: Any, n_labeled: int) -> Any:
        """Decide `input_`, and set the classifier's own `kernel` to match."""
        parameters = estimator.get_params(deep=False)
        if isinstance(parameters.get("kernel"), str):
            is_small = self.approximation == "auto" and n_labeled <= MAX_GRAM_ROWS
            is_exact = is_small or self.approximation == "exact"
            estimator.set_params(kernel="precomputed" if is_exact else "linear")
        if not get_tags(estimator).input_tags.pairwise:
            self.input_ = "features"
        else:
            settings = estimator.get_params().items()
            by_metric = any(k.endswith("metric") and v == "precomputed" for k, v in settings)
            self.input_ = "distances" if by_metric else "gram"
        return estimator

    def _inputs(self, X: Rows) -> Array:
        values = self.basis_.whiten(self.basis_.basis(X))
        if self.input_ != "distances":
            return values
        anchors = self.kernel_.block_diag(self.basis_.anchors_)
        return kernel_to_distance(values, self.kernel_.diag(X), anchors)

    def _apply(self, method: str, X: Rows) -> Array:
        check_is_fitted(self)
        answer = getattr(self.estimator_, method)
        return map_blocks(
            lambda rows: answer(self._inputs(rows)), any_rows(X), width=self.basis_.rank_
        )
