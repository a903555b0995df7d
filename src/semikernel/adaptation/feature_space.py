"""A domain in feature space, from sums of products of its features to class probabilities.

`Moments` are the sums, and a `FeatureProjection` is what is solved from them. A `FeatureSpace`
holds the domain's graph, and chooses the penalties that best predict its labels.
"""

from typing import NamedTuple, Self

import numpy as np

from semikernel.adaptation.base import Domain
from semikernel.core.blocks import map_blocks, sum_blocks
from semikernel.core.calibration import fit_temperature, probabilities
from semikernel.core.labels import one_hot
from semikernel.core.linalg import leading_eigenpairs, solve_regularized
from semikernel.core.ridge import RidgePath
from semikernel.core.rows import sample_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Seed
from semikernel.features import Reduced
from semikernel.features.base import FeatureMap
from semikernel.graph.affinity import NeighborGraph, normalized_affinity
from semikernel.kernels import Kernel

MAX_GRAPH_ROWS, MAX_LEFT_OUT_ROWS = 5000, 1000
#: Principal components in which neighbors are found, and in which penalties are compared.
GRAPH_COMPONENTS, TRIAL_COMPONENTS = 50, 300
#: The weights of the graph to choose from, as multiples of the ridge.
GRAPH_RATIOS = (0, 3, 30)
#: The ridges to choose from, as multiples of the labeled rows' variance.
RIDGES = np.logspace(-2, 2, 9)

#: For scores on the scale of 0/1 codes: a full lead is then worth odds of about 150.
PRIOR_TEMPERATURE = 0.2
#: Labeled rows that are kept to compare new rows with.
KEPT_ROWS = 300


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


class FeatureProjection(Storable, tag="adaptation.Projection"):
    """The map x ↦ φ(x)·weights + offset, with only what it needs of the features φ."""

    _stored = ("basis_", "weights_", "offset_")

    def fit(self, features: FeatureMap, weights: Array, offset: Array) -> Self:
        self.basis_ = features.unwhitened()
        self.weights_, self.offset_ = features.fold(weights), offset
        return self

    def __call__(self, X: Matrix) -> Array:
        return self.basis_.dot(X, self.weights_) + self.offset_


class PenaltyTrial(NamedTuple):
    """Penalties, and the scores that they give to rows whose own target was left out."""

    quality: float
    ridge: float
    graph_weight: float
    scores: Array
    targets: Array


class FeatureSpace:
    """The features Φ of a domain's rows.

    Attributes
    ----------
    mean : ndarray of shape (m,)
    roughness : ndarray of shape (m, m)
        ΦᵀLΦ, for centered features and the normalized Laplacian L of a neighbor graph.
    """

    def __init__(self, features: FeatureMap, X: Matrix, n_classes: int, random_state: Seed) -> None:
        self.features, self.size, self.n_classes = features, features.rank_, n_classes
        self.random_state = random_state
        sample = self._transform(sample_rows(X, MAX_GRAPH_ROWS, random_state))
        self.mean = sample.mean(axis=0)
        sample -= self.mean
        axes = leading_eigenpairs(sample.T @ sample, TRIAL_COMPONENTS)[1]
        graph = NeighborGraph().fit(sample @ axes[:, :GRAPH_COMPONENTS])
        nodes = sample[np.unique(graph.nodes_, return_index=True)[1]]
        self.roughness = nodes.T @ (nodes - normalized_affinity(graph.affinity_) @ nodes)
        values, vectors = leading_eigenpairs(axes.T @ self.roughness @ axes)
        self._axes, self._axis_roughness = axes @ vectors, values.clip(0)

    def moments(self, labeled: Domain) -> Moments:
        """The moments of [φ(x), one-hot class]; all zero for no rows."""
        targets = one_hot(labeled.codes, self.n_classes)
        if not len(targets):
            size = self.size + self.n_classes
            return Moments(np.zeros((size, size)), np.zeros(size), 0)
        gram, total, cross = self.features.moments(labeled.X, targets)
        joint = np.block([[gram, cross], [cross.T, targets.T @ targets]])
        return Moments(joint, np.r_[total, targets.sum(axis=0)], len(targets))

    def projection(self, weights: Array, labels: Moments) -> FeatureProjection:
        """Class scores with the mean and variance of the 0/1 codes, on the rows of `labels`."""
        m = self.size
        mean, shares = np.split(labels.mean, [m])
        variances = np.sum(weights * (labels.scatter()[:m, :m] @ weights), axis=0) / labels.weight
        weights = weights * _gains(shares, variances)
        offset = np.where(shares > 0, shares, -1) - mean @ weights  # an unseen class never wins
        return FeatureProjection().fit(self.features, weights, offset)

    def regression(self, labels: Moments, trial: PenaltyTrial) -> FeatureProjection:
        """The class scores that this domain gives on its own."""
        gram, cross = np.hsplit(labels.scatter()[: self.size], [self.size])
        gram = gram + trial.graph_weight * self.roughness
        return self.projection(solve_regularized(gram, cross, trial.ridge), labels)

    def tune(self, labels: Moments, labeled: Domain) -> PenaltyTrial:
        """The best penalties for a regression on `labels`, by leave-one-out on `labeled` rows."""
        m, n = self.size, labels.weight
        scatter, (mean, shares) = labels.scatter(), np.split(labels.mean, [m])
        gram, cross = self._axes.T @ scatter[:m, :m] @ self._axes, self._axes.T @ scatter[:m, m:]
        rows, codes = sample_rows(labeled, MAX_LEFT_OUT_ROWS, self.random_state)
        probes = (self._transform(rows) - mean) @ self._axes
        targets = one_hot(codes, self.n_classes)
        deviations = targets - shares
        trials = []
        for ratio in GRAPH_RATIOS:
            scaling = (1 + ratio * self._axis_roughness) ** -0.5
            path = RidgePath(scaling[:, None] * gram * scaling, scaling[:, None] * cross)
            # The rounding in the sums grows with the rows, and the least ridge must outweigh it.
            ridges = RIDGES * max(path.values.sum() / min(n, 1000), 1e-12)
            held_out = path.held_out_at(ridges, probes * scaling, deviations, bias_leverage=1 / n)
            held_out += deviations / max(n - 1, 1)  # the shares also change without the row
            for ridge, scores in zip(ridges, held_out, strict=True):
                variances = path.values / (path.values + ridge) ** 2 @ path.projected**2 / n
                quality = _correlation(scores, targets)
                scores = scores * _gains(shares, variances) + shares
                trials.append(
                    PenaltyTrial(quality, float(ridge), float(ratio * ridge), scores, targets)
                )
        return max(trials, key=lambda trial: trial.quality)

    def _transform(self, X: Matrix) -> Array:
        return self.features.whiten(self.features.basis(X))  # in float64, whatever X is


def _gains(shares: Array, variances: Array) -> Array:
    return np.sqrt(shares * (1 - shares) / np.where(variances > 0, variances, np.inf))


def _correlation(scores: Array, targets: Array) -> float:
    """Unlike the squared error, this does not count the shrinkage that the gains undo."""
    scores, targets = scores - scores.mean(axis=0), targets - targets.mean(axis=0)
    return float(np.vdot(scores, targets) / (np.linalg.norm(scores) * np.linalg.norm(targets) or 1))


class SimilarityCalibrator(Storable, tag="adaptation.Calibrator"):
    """A softmax that is calibrated on left-out rows, and flattens away from all labeled rows."""

    _stored = ("temperature_", "labeled_", "usual_similarity_")

    def __init__(self, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def fit(self, kernel: Kernel, X: Matrix, codes: Array, scores: Array, targets: Array) -> Self:
        """X and `codes` are labeled rows; `scores` are left-out answers to one-hot `targets`."""
        self.temperature_ = fit_temperature(
            scores, targets.argmax(axis=1), PRIOR_TEMPERATURE, stray=0
        )
        self.labeled_ = Reduced(rank=KEPT_ROWS, random_state=self.random_state, stratify=True)
        anchors = self.labeled_.approximate(kernel, X, codes).anchors_
        similarities = kernel.gram(anchors, anchors)
        np.fill_diagonal(similarities, 0)
        self.usual_similarity_ = np.median(similarities.max(axis=1)) if kernel.is_nonnegative else 0
        return self

    def __call__(self, X: Matrix, scores: Array) -> Array:
        return probabilities(scores, self.temperature_, self._in_range(X))

    def _in_range(self, X: Matrix) -> Array | float:
        """1 for a row at least half as like a labeled row as those are like each other."""
        if not self.usual_similarity_:
            return 1.0
        labeled = self.labeled_
        nearest = map_blocks(lambda rows: labeled.basis(rows).max(axis=1), X, width=labeled.rank_)
        return (2 * nearest / self.usual_similarity_).clip(1e-6, 1)
