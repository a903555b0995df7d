"""The default classifier."""

from typing import Any, Self

import narwhals as nw
import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from semikernel.auto.views import View
from semikernel.core.estimators import Classifier
from semikernel.core.labels import UNLABELED, one_hot
from semikernel.core.linalg import solve_regularized
from semikernel.core.rows import check_rows, take
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.kernels import RBF, Spectral


class SemiKernelClassifier(Classifier):
    """Label many rows from a few labels."""

    _stored = ("encoder_", "view_", "kernel_", "anchors_", "weights_", "kernel_weights_")

    def __init__(
        self,
        *,
        columns: dict[str, str] | None = None,
        class_weight: Any = None,
        class_shares: Any = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.columns = columns
        self.class_weight = class_weight
        self.class_shares = class_shares
        self.unlabeled = unlabeled
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        codes = self._fit_labels(X, y)
        self.encoder_ = None
        if nw.dependencies.is_into_dataframe(X):
            from semikernel.encoding import TableEncoder

            self.encoder_ = TableEncoder(self.columns).fit(X)
        self.view_ = View().fit(self._numbers(X, reset=True))
        self.kernel_ = Spectral(rank=50, random_state=self.random_state) + RBF(0.5)
        self.kernel_weights_ = {"spectral + rbf": 1.0}
        rows = self.kernel_.fit_embed(self.project(X))
        labeled = np.flatnonzero(codes != UNLABELED)
        self.anchors_ = take(rows, labeled)
        self._gram = self.kernel_.gram(self.anchors_, self.anchors_)
        self._targets = one_hot(codes[labeled], len(self.classes_))
        self.weights_ = solve_regularized(self._gram, self._targets, 0.1)
        self.label_distributions_ = self.predict_proba(X)
        self.transduction_ = self._transduce(self.label_distributions_, codes)
        self.novelty_ = self.novelty(X)
        return self

    def cross_fit(self, X: Rows, y: Any, folds: Array) -> Array:
        model = type(self)(**self.get_params()).fit(X, y)
        scores = np.zeros_like(model._targets)
        for fold in np.unique(folds):
            kept = folds != fold
            weights = solve_regularized(model._gram[kept][:, kept], model._targets[kept], 0.1)
            scores[~kept] = model._gram[~kept][:, kept] @ weights
        return softmax(6 * scores, axis=1)

    def project(self, X: Rows) -> Array:
        check_is_fitted(self)
        return self.view_.transform(self._numbers(X))

    def novelty(self, X: Rows) -> Array:
        rows = self.kernel_.embed(self.project(X))
        return (1 - self.kernel_.gram(rows, self.anchors_).max(axis=1) / 2).clip(0, 1)

    def predict_proba(self, X: Rows) -> Array:
        view = self.project(X)
        return softmax(6 * self.kernel_.dot(view, self.anchors_, self.weights_), axis=1)

    _class_scores = predict_proba

    def _numbers(self, X: Rows, reset: bool = False) -> Matrix:
        return self.encoder_.transform(X) if self.encoder_ else check_rows(self, X, reset=reset)
