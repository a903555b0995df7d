"""One domain in feature space: its graph, and the penalties that best predict its labels."""

from typing import NamedTuple

import numpy as np

from semikernel.adaptation.base import Domain
from semikernel.adaptation.moments import Moments, Projection, label_moments
from semikernel.core.labels import one_hot
from semikernel.core.linalg import leading_eigenpairs, solve_regularized
from semikernel.core.ridge import RidgePath
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array, Matrix, Seed
from semikernel.features.base import FeatureMap
from semikernel.graph.affinity import NeighborGraph, normalized_affinity

MAX_GRAPH_ROWS, MAX_LEFT_OUT_ROWS = 5000, 1000
#: Principal components in which neighbors are found, and in which penalties are compared.
GRAPH_COMPONENTS, TRIAL_COMPONENTS = 50, 300
#: The weights of the graph to choose from, as multiples of the ridge.
GRAPH_RATIOS = (0, 3, 30)
#: The ridges to choose from, as multiples of the labeled rows' variance.
RIDGES = np.logspace(-2, 2, 9)


class Trial(NamedTuple):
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
        return label_moments(self.features, labeled.X, one_hot(labeled.codes, self.n_classes))

    def penalty(self, ridge: float, graph_weight: float) -> Array:
        return ridge * np.eye(self.size) + graph_weight * self.roughness

    def projection(self, weights: Array, labels: Moments) -> Projection:
        """Class scores with the mean and variance of the 0/1 codes, on the rows of `labels`."""
        m = self.size
        mean, shares = np.split(labels.mean, [m])
        variances = np.sum(weights * (labels.scatter()[:m, :m] @ weights), axis=0) / labels.weight
        weights = weights * _gains(shares, variances)
        offset = np.where(shares > 0, shares, -1) - mean @ weights  # an unseen class never wins
        return Projection().fit(self.features, weights, offset)

    def regression(self, labels: Moments, trial: Trial) -> Projection:
        """The class scores that this domain gives on its own."""
        gram, cross = np.hsplit(labels.scatter()[: self.size], [self.size])
        gram = gram + trial.graph_weight * self.roughness
        return self.projection(solve_regularized(gram, cross, trial.ridge), labels)

    def tune(self, labels: Moments, labeled: Domain) -> Trial:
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
                trials.append(Trial(quality, float(ridge), float(ratio * ridge), scores, targets))
        return max(trials, key=lambda trial: trial.quality)

    def _transform(self, X: Matrix) -> Array:
        return self.features.whiten(self.features.basis(X))  # in float64, whatever X is


def _gains(shares: Array, variances: Array) -> Array:
    return np.sqrt(shares * (1 - shares) / np.where(variances > 0, variances, np.inf))


def _correlation(scores: Array, targets: Array) -> float:
    """Unlike the squared error, this does not count the shrinkage that the gains undo."""
    scores, targets = scores - scores.mean(axis=0), targets - targets.mean(axis=0)
    return float(np.vdot(scores, targets) / (np.linalg.norm(scores) * np.linalg.norm(targets) or 1))
