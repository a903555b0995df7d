"""Kernel canonical correlation analysis."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, TransformerTags, check_scalar
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from semikernel.adaptation.base import OtherColumns
from semikernel.adaptation.feature_space import FeatureProjection, Moments, pair_moments
from semikernel.adaptation.standardizing import StandardRBF
from semikernel.core.alignment import aligned
from semikernel.core.errors import InputError, check_positive
from semikernel.core.linalg import (
    leading_eigenpairs,
    pivoted_whitening,
    times_triangular,
    unit_rows,
)
from semikernel.core.rows import check_rows, n_rows, sample_indices
from semikernel.core.storable import Storable
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.features.base import FeatureMap
from semikernel.kernels.base import Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.learners.feature_maps import fit_basis

#: The values of γ to choose from, times the total scatter of the view's features.
STRENGTHS = (1e2, 1e3, 1e4, 1e5, 1e6, 1e7)


class KernelCCA(ClassNamePrefixFeaturesOutMixin, Storable, tag="adaptation.KernelCCA"):
    """The functions of two views of the same rows that correlate most.

    With centered kernels Ω₁ and Ω₂, the variates Ω₁α and Ω₂β solve

        Ω₂β = λ·(γ₁Ω₁ + I)·α,    Ω₁α = λ·(γ₂Ω₂ + I)·β.

    Parameters
    ----------
    n_components
        Number of pairs of variates.
    kernel1, kernel2
        The kernel of each view; by default an RBF on standardized columns. `Linear()` gives ridge
        CCA, and textbook CCA as γ grows.
    gamma1, gamma2
        The inverse ridge of each view; None chooses it by correlation on held-out rows.
    approximation
        "exact", "nystrom", "reduced" or "fourier". "auto" is exact up to 2·`rank` rows.
    rank
        Number of landmarks or Fourier features in each view.

    Attributes
    ----------
    correlations_ : ndarray of shape (n_components,)
        On the training rows, and so optimistic; `score` on other rows is not.
    eigenvalues_ : ndarray of shape (n_components,)
        λ, descending.
    gamma1_, gamma2_, approximation_
        What was given or chosen.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 100)[:, None]
    >>> model = KernelCCA(1).fit(x[::2], x[::2] ** 2)
    >>> round(model.score(x[1::2], x[1::2] ** 2), 2)
    1.0
    """

    _stored = (
        *("second_columns_", "projections_", "correlations_", "eigenvalues_"),
        *("gamma1_", "gamma2_", "approximation_"),
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        kernel1: Kernel | None = None,
        kernel2: Kernel | None = None,
        gamma1: float | None = None,
        gamma2: float | None = None,
        approximation: Approximation = "auto",
        rank: int = 500,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel1 = kernel1
        self.kernel2 = kernel2
        self.gamma1 = gamma1
        self.gamma2 = gamma2
        self.approximation = approximation
        self.rank = rank
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X1: Rows, X2: Rows) -> Self:
        """Learn from two views, in which rows of one number describe the same thing."""
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_positive("gamma1", self.gamma1)
        check_positive("gamma2", self.gamma2)
        X1, X2 = aligned(X1, X2)
        self.second_columns_ = OtherColumns()
        X1 = check_rows(self, X1, reset=True, ensure_min_samples=2)
        X2 = self.second_columns_.fit(_as_columns(X2))
        check_consistent_length(X1, X2)
        first, second = self._fit_features(self.kernel1, X1), self._fit_features(self.kernel2, X2)
        if self.n_components > (most := min(first.rank_, second.rank_)):
            raise InputError(
                f"n_components is {self.n_components}, but one view has only {most} feature(s) "
                "under its kernel. Ask for fewer components."
            )
        moments, gammas = self._tune(first, second, X1, X2)
        self.gamma1_, self.gamma2_ = gammas
        scatter, split = moments.scatter(), first.rank_
        self.eigenvalues_, *weights = _solve(scatter, split, gammas, self.n_components)
        self.correlations_ = np.sum(weights[0] * (scatter[:split, split:] @ weights[1]), axis=0)
        weights, means = [w * moments.weight**0.5 for w in weights], np.split(moments.mean, [split])
        self.projections_ = [
            FeatureProjection().fit(features, w, -mean @ w)
            for features, w, mean in zip((first, second), weights, means, strict=True)
        ]
        return self

    def transform(self, X1: Rows = None, X2: Rows = None) -> Any:
        """The variates of the view that is given, or a tuple of both.

        On the training rows, each variate has mean 0 and variance 1.
        """
        check_is_fitted(self)
        if X2 is None:
            return self.projections_[0](check_rows(self, X1, reset=False))
        second = self.projections_[1](
            check_rows(self.second_columns_, _as_columns(X2), reset=False)
        )
        return second if X1 is None else (self.transform(X1), second)

    def fit_transform(self, X1: Rows, X2: Rows) -> tuple[Array, Array]:
        """`fit`, and the variates of both views."""
        return self.fit(X1, X2).transform(X1, X2)

    def score(self, X1: Rows, X2: Rows) -> float:
        """The mean correlation of the pairs of variates on these rows."""
        variates = self.transform(X1, _as_columns(X2))
        check_consistent_length(*variates)
        return _mean_correlation(*variates)

    def _fit_features(self, kernel: Kernel | None, X: Matrix) -> FeatureMap:
        kernel = fresh_kernel(kernel, StandardRBF()).fit(X)
        features, self.approximation_ = fit_basis(
            kernel, X, self.approximation, self.rank, self.random_state, dual=False
        )
        return features

    def _tune(
        self, first: FeatureMap, second: FeatureMap, X1: Matrix, X2: Matrix
    ) -> tuple[Moments, tuple[float, float]]:
        """The moments of all rows, and γ₁ and γ₂, for which a fifth of the rows is held out."""

        def moments(rows: Array) -> Moments:
            return pair_moments(first, second, X1, X2, np.column_stack([rows, rows]))

        rows = np.arange(n_rows(X1))
        if self.gamma1 and self.gamma2:
            return moments(rows), (self.gamma1, self.gamma2)
        held = sample_indices(len(rows), min(len(rows) // 5 or 1, 2000), self.random_state)
        kept = moments(np.delete(rows, held))
        scatter, split = kept.scatter(), first.rank_
        totals = [float(part.sum()) or 1 for part in np.split(scatter.diagonal(), [split])]
        candidates = [
            (self.gamma1 or strength / totals[0], self.gamma2 or strength / totals[1])
            for strength in STRENGTHS
        ]
        probes = first.transform(X1[held]), second.transform(X2[held])

        def quality(gammas: tuple[float, float]) -> float:
            _, weights1, weights2 = _solve(scatter, split, gammas, self.n_components)
            return _mean_correlation(probes[0] @ weights1, probes[1] @ weights2)

        best = np.argmax(list(thread_map(quality, candidates)))
        return kept.plus(moments(held)), candidates[best]

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags = TransformerTags()
        return tags


def _solve(scatter: Array, split: int, gammas: tuple[float, float], count: int) -> list[Array]:
    """λ and each view's weights: the SVD of the cross scatter after whitening both views."""
    views = scatter[:split, :split], scatter[split:, split:]
    (kept1, whitening1), (kept2, whitening2) = (
        pivoted_whitening(gamma * view + np.eye(len(view)), cutoff=1e-14)
        for gamma, view in zip(gammas, views, strict=True)
    )
    cross = scatter[np.ix_(kept1, split + kept2)]
    coupling = times_triangular(times_triangular(cross, whitening2).T, whitening1).T
    squares, left = leading_eigenpairs(coupling @ coupling.T, count)
    weights1, weights2 = (np.zeros((len(view), len(squares))) for view in views)
    weights1[kept1], weights2[kept2] = whitening1 @ left, whitening2 @ (coupling.T @ left)
    return [np.sqrt(squares.clip(0)), *map(_unit_scatter, views, (weights1, weights2))]


def _unit_scatter(scatter: Array, weights: Array) -> Array:
    squares = np.sum(weights * (scatter @ weights), axis=0)
    return weights / np.sqrt(np.where(squares > 0, squares, 1))


def _mean_correlation(first: Array, second: Array) -> float:
    first, second = (unit_rows((side - side.mean(axis=0)).T) for side in (first, second))
    return float(np.sum(first * second) / len(first))


def _as_columns(X2: Any) -> Rows:
    if X2 is None:
        raise InputError("KernelCCA requires y to be passed, but the target y is None: give X2.")
    return np.reshape(X2, (-1, 1)) if np.ndim(X2) == 1 else X2
