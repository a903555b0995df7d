"""Candidate kernels, each on one view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semikernel.core.rows import take
from semikernel.core.types import Array, Rows
from semikernel.kernels import RBF, Kernel, Linear, Spectral

CLUSTERS = "clusters"
#: Columns of a view in which neighbors are sought.
GRAPH_COLUMNS = 50


@dataclass
class Candidate:
    """A fitted kernel with its embedded rows, and its odds before any label is seen."""

    view: str
    name: str
    kernel: Kernel
    rows: Rows
    prior: float

    def gram(self, first: Array, second: Array) -> Array:
        return self.kernel.gram(take(self.rows, first), take(self.rows, second))


@dataclass
class GraphCandidate(Candidate):
    """A candidate with a spectral part, whose features come first in `rows`."""

    spectral: Spectral


def graph_candidate(view: str, rows: Array, seed: int) -> GraphCandidate:
    """The kernel that serves most data: a graph's spectrum, plus a Gaussian for where it errs."""
    spectral = Spectral(rank=100, width=0.04, power=3, mutual=True, random_state=seed)
    features, gaussian = spectral.fit_embed(rows[:, :GRAPH_COLUMNS]), RBF(0.5)
    embedded = features, gaussian.fit_embed(rows)
    return GraphCandidate(view, "spectral + rbf", spectral + gaussian, embedded, 1, spectral)


def cluster_candidates(
    graphs: Sequence[GraphCandidate], codes: Array, anchors: Array
) -> list[Candidate]:
    """For each graph that falls into one part for each class, a kernel of those parts.

    Such a coincidence says more than a few labels can, so it raises the odds up to 200-fold.
    """
    n_classes, is_same = len(np.unique(codes[anchors])), codes[anchors, None] == codes[anchors]
    candidates = []
    for graph in graphs:
        eigenvalues = graph.spectral.eigenvalues_
        if not 1 < n_classes < len(eigenvalues) / 5:
            continue
        inside, outside = eigenvalues[n_classes - 1 : n_classes + 1]
        gap = outside / (5 * inside + 1e-6)  # even a plain chain of rows has a ratio of 4
        if gap <= 1:
            continue
        kernel = graph.spectral.with_transfer(width=outside / graph.spectral.unit_ / 2)
        rows = kernel.node_features(kernel.graph_.nodes_).astype(np.float64)
        is_together = rows[anchors] @ rows[anchors].T > 0.5
        if is_together[is_same].mean() > 0.8 and is_together[~is_same].mean() < 0.2 / n_classes:
            candidates.append(Candidate(graph.view, CLUSTERS, kernel, rows, min(gap**2, 200)))
    return candidates


def plain_candidate(view: str, rows: Array, gamma: float | None, prior: float) -> Candidate:
    """A Gaussian kernel, or without `gamma` the linear one."""
    kernel, name = (RBF(gamma), "rbf") if gamma else (Linear(), "linear")
    return Candidate(view, name, kernel, kernel.fit_embed(rows), prior)
