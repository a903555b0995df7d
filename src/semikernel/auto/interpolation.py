"""Smooth functions through values on rows."""

from copy import copy
from typing import Self

import numpy as np

from semikernel.core.blocks import block_slices
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.features.nystrom import NystromRidge
from semikernel.graph.affinity import NeighborGraph
from semikernel.kernels import RBF

N_LANDMARKS, RIDGE, JITTER = 300, 0.05, 1e-6
#: Views have a total variance of 1, so this is the Gaussian kernel's default width.
KERNEL = RBF(gamma=1.0)
TREND_ROWS = 3000
#: A mean over neighbors needs them less exactly than the graph does. More cells gained under 0.05
#: points of accuracy, at twice the time.
N_PROBES = 5


class SmoothTrend(Storable, tag="auto.LandmarkRidge"):
    """Gaussian kernel ridge regression on a view, with its last rows as the landmarks."""

    _stored = ("landmarks_", "mean_", "coefficients_")

    def fit(self, rows: Array, values: Array) -> Self:
        self.landmarks_, self.mean_ = rows[-N_LANDMARKS:].copy(), values.mean(axis=0)
        regression = NystromRidge(KERNEL, KERNEL.embed(self.landmarks_), RIDGE, JITTER)
        self.coefficients_ = regression.coefficients(KERNEL.embed(rows), values - self.mean_)
        return self

    def __call__(self, rows: Array) -> Array:
        return KERNEL.dot(rows, KERNEL.embed(self.landmarks_), self.coefficients_) + self.mean_

    def gradient_products(self, rows: Array) -> Array:
        """Σ ∇f·∇fᵀ over `rows` and outputs, up to a constant factor."""
        # ∇f(x) = Σₘ k(x, zₘ)·cₘ·(zₘ − x), so the outputs enter only through their products.
        gram, landmarks = KERNEL(rows, self.landmarks_), self.landmarks_
        products = self.coefficients_ @ self.coefficients_.T
        mixed = gram * (gram @ products)
        cross = rows.T @ mixed @ landmarks
        among_landmarks = landmarks.T @ (gram.T @ gram * products) @ landmarks
        return among_landmarks - cross - cross.T + rows.T @ (mixed.sum(axis=1)[:, None] * rows)


class GraphInterpolator(Storable, tag="auto.GraphInterpolator"):
    """A smooth trend, plus what it misses at a row's neighbors. A node gets its own value."""

    _stored = ("graph_", "trend_", "residuals_")

    def fit(self, graph: NeighborGraph, rows: Array, values: Array) -> Self:
        """Fit to the graph's own rows, whose `values` must be equal for equal rows."""
        self.graph_ = copy(graph)
        self.graph_.index_ = copy(graph.index_).set_params(n_probes=N_PROBES)
        self.trend_ = SmoothTrend().fit(rows[:TREND_ROWS], values[:TREND_ROWS])
        residuals = graph.node_means(values) - self.trend_(graph.index_.points_)
        self.residuals_ = residuals.astype(np.float32)
        return self

    def __call__(self, rows: Array) -> Array:
        # The search has threads of its own, so these long blocks only bound the memory.
        blocks = (rows[span] for span in block_slices(len(rows), width=1, scale=6))
        return np.vstack(
            [self.trend_(b) + self.graph_.interpolation(b) @ self.residuals_ for b in blocks]
        )


def extend(scores: Array, nodes: Array, graph: NeighborGraph) -> Array:
    """Scores on the first nodes, carried to the others: a trend, and what it misses nearby."""
    n = len(scores)
    if n == len(nodes):
        return scores
    trend = SmoothTrend().fit(nodes[:n], scores)(nodes)
    misses = np.zeros((len(nodes), scores.shape[1] + 1), np.float32)
    misses[:n] = np.column_stack([scores - trend[:n], np.ones(n)])
    nearby = graph.diffuse(misses, n_steps=1)[n:]
    # The last column is the share of a node's neighbors that have scores. Few count for less.
    return np.vstack([scores, trend[n:] + nearby[:, :-1] / (nearby[:, -1:] + 0.05)])
