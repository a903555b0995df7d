"""What the classifiers on a kernel share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from semikernel.core.errors import InputError
from semikernel.core.estimators import Classifier, any_rows, record_columns
from semikernel.core.labels import UNLABELED, IndicatorEncoder, is_indicator, one_hot
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.features.base import FeatureMap, fit_kernel
from semikernel.kernels import RBF, Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.learners.feature_maps import fit_basis


class KernelLearner(Classifier):
    """Fits its kernel to all rows and itself to the labeled ones. Targets may be multi-label.

    A subclass provides `_learn` and `_class_scores`, where a positive score turns a label on.
    """

    _stored: ClassVar[tuple[str, ...]] = ("kernel_", "n_outputs_")

    kernel: Kernel | None

    def fit(self, X: Rows, y: Any) -> Self:
        """Learn from X and `y`: a class for each row, or a row of 0 and 1, with gaps."""
        X = record_columns(self, X)
        labeled, targets, codes = self._fit_targets(X, y)
        self.kernel_ = fit_kernel(fresh_kernel(self.kernel, RBF()), X, codes)
        with np.errstate(under="ignore"):
            self._learn(X if labeled.all() else take(X, np.flatnonzero(labeled)), targets)
        return self

    def _learn(self, X: Rows, targets: Array) -> None:
        """Learn from the labeled rows; `targets` has a column of 0 and 1 for each class."""
        raise NotImplementedError

    @property
    def classes_(self) -> Array:
        return np.arange(self.n_outputs_) if self._is_multilabel else self.label_encoder_.classes_

    def predict(self, X: Rows) -> Array:
        """The class of each row, or its labels after a fit on multi-label targets."""
        check_is_fitted(self)
        if not self._is_multilabel:
            return super().predict(X)
        return self.label_encoder_.classes_[(self._class_scores(X) > 0).astype(int)]

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that `y` labels; a multi-label row must be wholly right."""
        check_is_fitted(self)
        if not self._is_multilabel:
            return super().score(X, y, sample_weight)
        labeled = self.label_encoder_.is_labeled(y)
        predicted = self._class_scores(X) > 0
        check_consistent_length(predicted, labeled, sample_weight)
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        truth = self.label_encoder_.encode(y)[labeled]
        return float(accuracy_score(truth, predicted[labeled], sample_weight=weights))

    @property
    def _is_multilabel(self) -> bool:
        return isinstance(self.label_encoder_, IndicatorEncoder)

    def _fit_targets(self, X: Rows, y: Any) -> tuple[Array, Array, Array | None]:
        """Which rows are labeled, their targets, and all rows' codes unless multi-label."""
        if not is_indicator(y):
            codes = self._fit_labels(X, y, semi_supervised=False)
            self.n_outputs_, labeled = 1, codes != UNLABELED
            return labeled, one_hot(codes[labeled], len(self.classes_)), codes
        encoder = IndicatorEncoder(self.unlabeled).fit(y)
        codes = encoder.encode(y)
        check_consistent_length(X, codes)
        labeled = codes[:, 0] != UNLABELED
        if not labeled.any():
            raise InputError("y has no labeled row. Give the labels of at least two rows.")
        self.label_encoder_, self.n_outputs_ = encoder, codes.shape[1]
        return labeled, codes[labeled].astype(np.float64), None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class LinearLearner(KernelLearner):
    """A learner whose scores are linear in a basis: `basis_.dot(X, weights_) + intercept_`."""

    _stored: ClassVar[tuple[str, ...]] = ("basis_", "weights_", "intercept_", "approximation_")

    weights_: Array
    intercept_: Array

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        approximation: Approximation = "auto",
        rank: int = 1000,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.approximation = approximation
        self.rank = rank
        self.unlabeled = unlabeled
        self.random_state = random_state

    def decision_function(self, X: Rows) -> Array:
        """A score for each class or label; with two classes, one score that favors the second."""
        check_is_fitted(self)
        scores = self._class_scores(X)
        is_binary = scores.shape[1] == 2 and not self._is_multilabel
        return (scores[:, 1] - scores[:, 0]) / 2 if is_binary else scores

    def _fit_basis(self, X: Rows) -> FeatureMap:
        self.basis_, self.approximation_ = fit_basis(
            self.kernel_, X, self.approximation, self.rank, self.random_state, dual=True
        )
        return self.basis_

    def _class_scores(self, X: Rows) -> Array:
        return self.basis_.dot(any_rows(X), self.weights_) + self.intercept_
