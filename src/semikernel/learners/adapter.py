"""Any scikit-learn classifier on any kernel."""

from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.svm import SVC, NuSVC
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from semikernel.core.blocks import map_blocks
from semikernel.core.estimators import Classifier, any_rows, record_columns
from semikernel.core.labels import UNLABELED
from semikernel.core.rows import dense, refuse_exact, take
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.features.base import fit_kernel
from semikernel.kernels import RBF, Kernel, kernel_to_distance
from semikernel.kernels.custom import fresh_kernel
from semikernel.learners.feature_maps import EmpiricalKernelMap, fit_basis
from semikernel.learners.wrappers import fit_labeled, seeded_copy

MAX_GRAM_ROWS = 4000


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class KernelClassifier(MetaEstimatorMixin, Classifier, tag="learners.KernelClassifier"):
    """Fit a kernel to all rows, and a scikit-learn classifier on it to the labeled ones.

    `SVC`, `NuSVC` and any classifier set to a precomputed kernel get the Gram matrix. One with
    `metric="precomputed"` gets kernel distances. Any other gets features whose inner products
    are the kernel.

    Parameters
    ----------
    estimator
    kernel
        `RBF()` by default.
    approximation
        "auto" passes a Gram matrix of up to 4,000 labeled rows, or exact features of up to
        2·`rank`. Beyond that it passes Nyström features, on which an `SVC` is linear; only for
        a plain `RBF` does an `SVC` get the rows and compute the kernel itself.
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
        What the classifier receives: "gram", "distances", "features" or "rows".

    Examples
    --------
    >>> KernelClassifier(SVC()).fit([[0], [1], [8], [9]], [0, -1, -1, 1]).predict([[2], [7]])
    array([0, 1])
    """

    _stored = ("estimator_", "kernel_", "basis_", "approximation_", "input_")

    basis_: Any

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
        self.kernel_ = fit_kernel(fresh_kernel(self.kernel, RBF()), X, codes)
        labeled = np.flatnonzero(codes != UNLABELED)
        X = take(X, labeled)
        estimator = self._connect(seeded_copy(self.estimator, self.random_state), len(labeled))
        self.approximation_, self.basis_ = "exact", None
        if self.input_ == "features":
            self.basis_, self.approximation_ = fit_basis(
                self.kernel_, X, self.approximation, self.rank, self.random_state, dual=False
            )
        elif self.input_ != "rows":
            refuse_exact(len(labeled), 'approximation="nystrom", and nothing "precomputed"')
            self.basis_ = EmpiricalKernelMap().approximate(self.kernel_, X)
        self.estimator_ = fit_labeled(estimator, self._inputs(X), codes[labeled], self.classes_)
        if isinstance(estimator, SVC | NuSVC) and self.input_ != "features":
            self._support = self.kernel_.embed(take(X, self.estimator_.support_))
        return self

    def predict(self, X: Rows) -> Array:
        """The classifier's `predict`."""
        check_is_fitted(self)
        svm = self.estimator_
        if not isinstance(svm, SVC | NuSVC) or svm.break_ties or self.input_ == "features":
            return self._apply("predict", X)
        # One matrix product with the support vectors is many times as fast as libsvm's loops.
        width = max(len(svm.support_), len(svm.classes_) ** 2)

        def vote(rows: Rows) -> Array:
            values = self.kernel_.block(self.kernel_.embed(rows), self._support)
            return _vote_in_pairs(svm, values)

        return svm.classes_[map_blocks(vote, any_rows(X), width=width)]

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
        if isinstance(estimator, SVC | NuSVC):
            is_auto = self.approximation == "auto"
            if self.approximation == "exact" or (is_auto and n_labeled <= MAX_GRAM_ROWS):
                estimator.set_params(kernel="precomputed")
            elif is_auto and isinstance(self.kernel_, RBF):
                self.input_ = "rows"  # libsvm computes only the kernel values that it needs
                return estimator.set_params(kernel="rbf", gamma=self.kernel_.gamma_)
            else:
                estimator.set_params(kernel="linear")
        if not get_tags(estimator).input_tags.pairwise:
            self.input_ = "features"
        else:
            settings = estimator.get_params().items()
            by_metric = any(k.endswith("metric") and v == "precomputed" for k, v in settings)
            self.input_ = "distances" if by_metric else "gram"
        return estimator

    def _inputs(self, X: Rows) -> Matrix:
        if self.input_ == "rows":
            return self.kernel_.embed(X)[0]
        if self.input_ == "features":
            return self.basis_.transform(X)
        rows, anchors = self.kernel_.embed(X), self.basis_.anchors_
        gram = self.kernel_.gram(rows, anchors)
        if self.input_ == "gram":
            return gram
        return kernel_to_distance(gram, *map(self.kernel_.block_diag, (rows, anchors)))

    def _apply(self, method: str, X: Rows) -> Array:
        check_is_fitted(self)
        answer, width = getattr(self.estimator_, method), getattr(self.basis_, "rank_", 1000)
        return map_blocks(lambda rows: answer(self._inputs(rows)), any_rows(X), width=width)


def _vote_in_pairs(svm: Any, values: Array) -> Array:
    """libsvm's vote of each class against each other, from the kernel at its support vectors."""
    n_classes, ends = len(svm.classes_), np.cumsum(svm.n_support_)[:-1]
    # Class i's share of its decision against class j is in column j, or j − 1 if j is above i.
    parts = zip(np.hsplit(values, ends), np.hsplit(dense(svm.dual_coef_), ends), strict=True)
    shares = np.stack([weights @ block.T for block, weights in parts])
    if n_classes == 2:  # scikit-learn turns the signs to favor the second class
        return (shares.sum(axis=0)[0] + svm.intercept_ >= 0).astype(int)
    votes = np.zeros((n_classes, len(values)), int)
    intercepts = np.split(svm.intercept_[:, None], np.cumsum(range(n_classes - 1, 1, -1)))
    for i, intercept in enumerate(intercepts):
        wins = shares[i, i:] + shares[i + 1 :, i] + intercept > 0
        votes[i] += wins.sum(axis=0)
        votes[i + 1 :] += ~wins
    return votes.argmax(axis=0)
