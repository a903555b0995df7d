"""The default kernel of a stream, which is refitted to the representatives as they change."""

from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from semikernel.core.linalg import inverse_cholesky, squared_norms
from semikernel.core.scaling import ColumnSummary
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels import Kernel

#: Every column's relevance is raised by this share of the mean, since it may matter only
#: together with others.
RELEVANCE_FLOOR = 0.5
#: The ridge on the within-class covariance, as a multiple of its mean eigenvalue. It was tuned on
#: the benchmark's streams.
SHRINKAGE = 0.7
#: With more columns, a few hundred rows say little about their covariance, and it costs too much.
MAX_WHITENED_COLUMNS = 200


class DiscriminantKernel(Kernel, tag="spectral.DiscriminantKernel"):
    """k(x, z) = exp(−‖u(x) − u(z)‖), in coordinates u that tell the classes apart.

    Columns are standardized, weighed by their relevance, and whitened within the classes. The
    kernel's peak and heavy tail serve near and far neighbors alike, so a stream needs no search
    for a width. The caller checks the rows.
    """

    _stored = ("scale_", "whitening_")

    whitening_: Array | None

    def fit_classes(self, X: Array, targets: Array, columns: ColumnSummary) -> Self:
        """Learn from rows with one-hot `targets`. `columns` may have seen unlabeled rows too."""
        self.scale_, self.whitening_ = columns.standardized(), None
        rows = self.scale_(X).astype(np.float64)
        rows -= rows.mean(axis=0)
        class_means = targets @ _class_means(rows, targets)
        # A column also tells a class whose rows lie at both its ends, or in its middle.
        relevance = _relevance(rows, targets) + _relevance(np.abs(rows), targets)
        relevance = (relevance + RELEVANCE_FLOOR * relevance.mean() + 1e-3) * columns.is_varied
        weights = np.sqrt(relevance / (relevance.sum() or 1))
        self.scale_.gain = self.scale_.gain * weights
        if len(weights) <= MAX_WHITENED_COLUMNS:
            self.whitening_ = _within_class_whitening(rows * weights, class_means * weights)
        return self

    def embed(self, X: Rows) -> Array:
        """[u, ‖u‖², 1], so that one product gives squared distances."""
        scaled = self.scale_(np.asarray(X))
        rows = np.ones((len(scaled), scaled.shape[1] + 2))
        rows[:, :-2] = scaled if self.whitening_ is None else scaled @ self.whitening_
        rows[:, -2] = squared_norms(rows[:, :-2]) * (1 + 1e-12) + 1e-8  # never below 0 by rounding
        return rows

    def block(self, A: Matrix, B: Matrix, dtype: DTypeLike = np.float64) -> Array:
        left = -2 * A
        left[:, -2:] = A[:, :-3:-1]
        values = left @ B.T
        np.sqrt(values, out=values)
        return np.exp(np.negative(values, out=values), out=values)


def _class_means(rows: Array, targets: Array) -> Array:
    return targets.T @ rows / targets.sum(axis=0).clip(1)[:, None]


def _relevance(rows: Array, targets: Array) -> Array:
    """The share of each column's variance that lies between the classes."""
    rows = rows - rows.mean(axis=0)
    between = targets.sum(axis=0) @ np.square(_class_means(rows, targets))
    return between / squared_norms(rows.T).clip(1e-12)


def _within_class_whitening(rows: Array, class_means: Array) -> Array | None:
    """W that evens out the centered rows' spread around their class means, and keeps their size."""
    residuals = rows - class_means
    covariance = residuals.T @ residuals
    # Few rows give a covariance of low rank, which is then shrunk harder.
    ridge = (SHRINKAGE + rows.shape[1] / len(rows)) * covariance.diagonal().mean()
    if ridge < 1e-12:
        return None
    whitening = inverse_cholesky(covariance, ridge).T
    return whitening * (np.linalg.norm(rows) / np.linalg.norm(rows @ whitening))
