"""Sums of products of features, and the projections that are solved from them."""

from typing import NamedTuple, Self

import numpy as np

from semikernel.core.blocks import map_blocks, sum_blocks
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix
from semikernel.features.base import FeatureMap


class Moments(NamedTuple):
    """ZᵀZ, Zᵀ1 and 1ᵀ1 for the rows Z of two groups of columns, side by side."""

    gram: Array
    total: Array
    weight: float

    @property
    def mean(self) -> Array:
        return self.total / self.weight

    def scatter(self, center: Array | None = None) -> Array:
        """Σ (z − center)(z − center)ᵀ; about the rows' own mean by default."""
        scatter = self.gram - np.outer(self.total, self.mean)
        if center is None:
            return scatter
        return scatter + self.weight * np.outer(self.mean - center, self.mean - center)

    def plus(self, other: "Moments", weight: float = 1) -> "Moments":
        gram, total = self.gram + weight * other.gram, self.total + weight * other.total
        return Moments(gram, total, self.weight + weight * other.weight)


def pair_moments(
    first: FeatureMap, second: FeatureMap, X1: Matrix, X2: Matrix, pairs: Array
) -> Moments:
    """The moments of [φ₁(X1[i]), φ₂(X2[j])] over the `pairs` (i, j), in one pass."""
    width = first.rank_ + second.rank_

    def basis(pairs: Array) -> Array:
        return np.hstack([first.basis(X1[pairs[:, 0]]), second.basis(X2[pairs[:, 1]])])

    def whiten(basis: Array) -> Array:
        left, right = np.split(basis, [first.rank_], axis=-1)
        return np.hstack([first.whiten(left), second.whiten(right)])

    def terms(rows: Array) -> tuple[Array, Array]:
        return rows.T @ rows, rows.sum(axis=0)

    if len(pairs) < 2 * width:  # whitening these few rows costs less than whitening the sums
        return Moments(
            *terms(map_blocks(lambda p: whiten(basis(p)), pairs, width=width)), len(pairs)
        )
    gram, total = sum_blocks(lambda p: terms(basis(p)), pairs, width=width, scale=2)
    return Moments(whiten(whiten(gram).T), whiten(total), len(pairs))


def label_moments(features: FeatureMap, X: Matrix, targets: Array) -> Moments:
    """The moments of [φ(x), target]; all zero for no rows."""
    if not len(targets):
        size = features.rank_ + targets.shape[1]
        return Moments(np.zeros((size, size)), np.zeros(size), 0)
    gram, total, cross = features.moments(X, targets)
    joint = np.block([[gram, cross], [cross.T, targets.T @ targets]])
    return Moments(joint, np.r_[total, targets.sum(axis=0)], len(targets))


class Projection(Storable, tag="adaptation.Projection"):
    """The map x ↦ φ(x)·weights + offset, with only what it needs of the features φ."""

    _stored = ("basis_", "weights_", "offset_")

    def fit(self, features: FeatureMap, weights: Array, offset: Array) -> Self:
        self.basis_ = features.unwhitened()
        self.weights_, self.offset_ = features.fold(weights), offset
        return self

    def __call__(self, X: Matrix) -> Array:
        return self.basis_.dot(X, self.weights_) + self.offset_
