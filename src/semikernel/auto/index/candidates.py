"""The candidate kernels of model averaging, each on one view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semikernel.auto.index.views import View
from semikernel.core.types import Array, Rows
from semikernel.kernels import RBF, Kernel, Linear, Spectral

#: Columns of a view in which neighbors are sought.
GRAPH_COLUMNS = 50
#: The graph's kernel, tuned on the few-label suite.
SPECTRAL = {"rank": 100, "width": 0.04, "power": 3, "mutual": True}
#: Even a plain chain of rows has a ratio of 4 between two successive eigenvalues.
PLAIN_GAP = 5
MAX_CLUSTER_ODDS = 200
#: The parts are the classes if this share of the pairs of one class lie in one part, and pairs of
#: two classes do so under this share as often as by chance.
MIN_TOGETHER, MAX_MIXED = 0.8, 0.2


@dataclass
class Candidate:
    """A fitted kernel with its embedded rows, and its odds before any label is seen."""

    view_name: str
    view: View
    name: str
    kernel: Kernel
    rows: Rows
    prior: float

    def embed(self, coordinates: Array) -> Rows:
        """Other rows, given their coordinates in the view."""
        return self.kernel.embed(coordinates)


@dataclass
class GraphCandidate(Candidate):
    """A spectral kernel plus a Gaussian one. The spectral features come first in `rows`."""

    rows: tuple[Array, Rows]
    spectral: Spectral
    gaussian: RBF

    def embed(self, coordinates: Array) -> tuple[Array, Rows]:
        return self.spectral.embed(coordinates[:, :GRAPH_COLUMNS]), self.gaussian.embed(coordinates)


@dataclass
class ClusterCandidate(Candidate):
    """A spectral kernel that is about 1 within each part of its graph, and 0 between them."""

    kernel: Spectral
    rows: Array

    def embed(self, coordinates: Array) -> Array:
        return self.kernel.embed(coordinates[:, :GRAPH_COLUMNS])


def graph_candidate(name: str, view: View, rows: Array, prior: float, seed: int) -> GraphCandidate:
    """The kernel that serves most data: a graph's spectrum, plus a Gaussian for where it errs."""
    spectral = Spectral(random_state=seed).set_params(**SPECTRAL)
    features = spectral.fit_embed(rows[:, :GRAPH_COLUMNS])
    gaussian = RBF(gamma=1)  # the default width, since a view has a total variance of 1
    embedded, kernel = (features, gaussian.fit_embed(rows)), spectral + gaussian
    return GraphCandidate(name, view, "spectral + rbf", kernel, embedded, prior, spectral, gaussian)


def linear_candidate(name: str, view: View, rows: Array, prior: float) -> Candidate:
    kernel = Linear()
    return Candidate(name, view, "linear", kernel, kernel.fit_embed(rows), prior)


def cluster_candidates(
    graphs: Sequence[GraphCandidate], inducing: dict[str, Array], codes: Array
) -> list[ClusterCandidate]:
    """For each graph that falls into one part for each class, a kernel of those parts.

    Such a coincidence says more than a few labels can, so it raises the odds. `inducing` has the
    coordinates of the inducing points in each view, and `codes` their classes.
    """
    n_classes, candidates = len(np.unique(codes)), []
    for graph in graphs:
        eigenvalues = graph.spectral.eigenvalues_
        if not 1 < n_classes < len(eigenvalues) / 5:
            continue
        inside, outside = eigenvalues[n_classes - 1 : n_classes + 1]
        if (gap := outside / (PLAIN_GAP * inside + 1e-6)) <= 1:
            continue
        kernel = graph.spectral.with_transfer(width=outside / graph.spectral.unit_ / 2)
        if _parts_are_classes(kernel.embed(inducing[graph.view_name][:, :GRAPH_COLUMNS]), codes):
            rows = kernel.node_features(kernel.graph_.nodes_).astype(np.float64)
            odds = min(gap**2, MAX_CLUSTER_ODDS)
            candidates.append(
                ClusterCandidate(graph.view_name, graph.view, "clusters", kernel, rows, odds)
            )
    return candidates


def cluster_odds(shares: Sequence[tuple[Candidate, float]]) -> float:
    """How much more a mean of candidates deserves trust for its clusters; 1 without any."""
    return sum(
        share * (candidate.prior if isinstance(candidate, ClusterCandidate) else 1)
        for candidate, share in shares
    )


def _parts_are_classes(features: Array, codes: Array) -> bool:
    """Whether most pairs of one class share a part, and hardly any pair of two classes does."""
    is_together, is_same = features @ features.T > 0.5, codes[:, None] == codes
    by_chance = 1 / len(np.unique(codes))
    together, mixed = is_together[is_same].mean(), is_together[~is_same].mean()
    return together > MIN_TOGETHER and mixed < MAX_MIXED * by_chance
