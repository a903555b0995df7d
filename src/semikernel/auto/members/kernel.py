"""Gaussian processes on one kernel each."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import ClassVar, Self

import numpy as np
from sklearn.base import clone

from semikernel.auto.index import EncodedRows
from semikernel.auto.labeled_set import MAX_INDUCING, LabeledSet
from semikernel.auto.members.base import Member
from semikernel.auto.members.gaussian_process import (
    GaussianProcess,
    KernelFit,
    logistic_scores,
    solve,
    solve_logistic,
)
from semikernel.auto.members.inputs import Input
from semikernel.core.blocks import map_blocks
from semikernel.core.rows import dense, take
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels import Kernel
from semikernel.kernels.base import FeatureKernel
from semikernel.kernels.relevance import MAX_LABELS, N_FOLDS, ColumnKernel

#: Texts and vectors share so little that a few landmarks cannot stand for all labeled ones.
N_LANDMARKS = 2000
#: Longer blocks of texts are cut up, since n-grams take some kilobytes a text.
MAX_NGRAM_ROWS = 20_000


class KernelMember(Member, tag="auto.KernelMember"):
    """Regression on `kernel_`, which is fitted to the rows' `inputs` without labels.

    Attributes
    ----------
    landmarks_
        The embedded first labeled rows. A kernel with features has None, and `coefficients_`
        weigh those features.
    """

    is_wide = True
    _stored: ClassVar[tuple[str, ...]] = ("kernel_", "landmarks_", "coefficients_")
    kernel_: Kernel

    def __init__(self, name: str, odds: float, inputs: Input) -> None:
        self.name = name
        self.odds = odds
        self.inputs = inputs

    def on(self, kernel: Kernel) -> Self:
        self.kernel_ = kernel
        return self

    def fit(self, labels: LabeledSet) -> Self:
        embedded = self.kernel_.embed(self.inputs(labels.rows))
        process = GaussianProcess(self.kernel_, embedded, labels)
        coefficients, self.held_out_ = process.fit(embedded, N_LANDMARKS)
        return self._keep(embedded, coefficients)

    def scores(self, rows: EncodedRows) -> Array:
        if len(rows) > MAX_NGRAM_ROWS:
            starts = range(0, len(rows), MAX_NGRAM_ROWS)
            return np.vstack([self.scores(rows[s : s + MAX_NGRAM_ROWS]) for s in starts])
        if self.landmarks_ is None:
            expand = lambda features: dense(features @ self.coefficients_)  # noqa: E731
        else:
            expand = self.kernel_.expansion(self.landmarks_, self.coefficients_)
        width = min(len(self.coefficients_), 1000)
        return map_blocks(lambda X: expand(self.kernel_.embed(X)), self.inputs(rows), width=width)

    def _keep(self, embedded: Rows, coefficients: Array) -> Self:
        landmarks = take(embedded, slice(len(coefficients)))
        self.landmarks_: Rows | None = landmarks
        self.coefficients_ = coefficients
        if isinstance(self.kernel_, FeatureKernel):
            assert not isinstance(landmarks, Sequence)  # features are a matrix
            by_feature = landmarks.T @ coefficients
            self.landmarks_, self.coefficients_ = None, by_feature.astype(np.float32)
        return self


class ColumnMember(KernelMember, tag="auto.ColumnMember"):
    """Regression on a kernel that learns its column weights from the labels.

    Leaving one label out of the regression alone would flatter it, since the weights have seen
    that label. So each inducing point is scored under the weights learned without its fold.
    """

    needs_classes = True
    picks_columns, is_wide = True, False
    kernel_: ColumnKernel

    def suits(self, labels: LabeledSet) -> bool:
        """Among hundreds of classes, the labels that teach the weights hold too few pairs."""
        return super().suits(labels) and labels.n_inducing <= MAX_INDUCING

    def fit(self, labels: LabeledSet) -> Self:
        kernel = self.kernel_ = copy(self.kernel_)
        features, folds = kernel.basis_(self.inputs(labels.rows)), labels.folds(N_FOLDS)
        inducing = features[: labels.n_inducing]
        fits = kernel.weigh(inducing, labels.inducing_codes, folds)
        kernel.weights_ = np.mean([weights for weights, _ in fits], axis=0)
        embedded = kernel.weighted(features, kernel.weights_)
        noise = float(np.mean([noise for _, noise in fits]))
        coefficients, self.held_out_ = self._solve(embedded, labels, noise)
        for fold, (weights, noise) in enumerate(fits):
            seen = np.flatnonzero(folds[:MAX_LABELS] == fold)
            solution = self._solve(kernel.weighted(inducing, weights), labels, noise)
            self.held_out_[seen] = solution.held_out[seen]
        return self._keep(embedded, coefficients)

    def _solve(self, embedded: Array, labels: LabeledSet, noise: float) -> KernelFit:
        return solve(self.kernel_, embedded, labels, noise)


class AdditiveMember(ColumnMember, tag="auto.AdditiveMember"):
    """With two classes, a logistic model on the additive kernel; with more that gains nothing."""

    _stored = ("share_",)

    def suits(self, labels: LabeledSet) -> bool:
        """Many labels can teach how columns act together, and the other members then win."""
        return super().suits(labels) and len(labels) == labels.n_inducing

    def fit(self, labels: LabeledSet) -> Self:
        is_logistic = labels.n_outputs == 2 and len(np.unique(labels.codes)) == 2
        self.share_ = float(labels.codes.mean()) if is_logistic else None
        return super().fit(labels)

    def scores(self, rows: EncodedRows) -> Array:
        scores = super().scores(rows)
        return scores if self.share_ is None else logistic_scores(scores, self.share_)

    def _solve(self, embedded: Array, labels: LabeledSet, noise: float) -> KernelFit:
        if self.share_ is None:
            return super()._solve(embedded, labels, noise)
        coefficients, held_out = solve_logistic(embedded @ embedded.T / noise, labels)
        return KernelFit(coefficients / noise, held_out)


class SupervisedKernelMember(KernelMember, tag="auto.SupervisedKernelMember"):
    """Regression on any other kernel that reads the labels, refitted for each fold."""

    needs_classes = True
    _rows: Matrix

    def among(self, rows: Matrix) -> Self:
        """Give the unlabeled `rows` that the kernel sees beside the labeled ones."""
        self._rows = rows
        return self

    def fit(self, labels: LabeledSet) -> Self:
        folds, held_out = labels.folds(N_FOLDS), np.zeros((labels.n_inducing, labels.n_outputs))
        for fold, kernel in enumerate(self._refits(labels, folds)):
            self.kernel_ = kernel
            held_out[folds == fold] = super().fit(labels).held_out_[folds == fold]
        self.held_out_ = held_out
        return self

    def _refits(self, labels: LabeledSet, folds: Array) -> Iterator[Kernel]:
        """The kernel without each fold in turn, and at last with all labels."""
        X = np.vstack([dense(self.inputs(labels.rows)[: len(folds)]), dense(self._rows)])
        for fold in range(N_FOLDS + 1):
            y = np.full(len(X), np.nan)
            y[: len(folds)] = np.where(folds == fold, np.nan, labels.inducing_codes)
            yield clone(self.kernel_).fit(X, y)
