"""Spectral clustering of an index's sample, and the choice of the number of clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform
from scipy.stats import entropy
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances

from semikernel.auto.active.new_classes import NewClasses
from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import GRAPH_COLUMNS, GraphCandidate
from semikernel.auto.index.row_index import SAMPLE_ROWS
from semikernel.auto.index.views import (
    ALL_COLUMNS,
    N_COMPONENTS,
    View,
    combine,
    principal_axes,
    view_name,
)
from semikernel.core.labels import one_hot
from semikernel.core.linalg import leading_eigenpairs, squared_norms, unit_rows
from semikernel.core.rows import distinct_rows
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.kernels import Spectral

#: Rows whose Ward tree starts k-means, unless clusters are many.
WARD_ROWS = 1000
#: Unless more are asked for, clusters have at least this many distinct rows on average.
MIN_MEAN_SIZE = 6
# The weights below were tuned on the development sets of benchmarks/discovery.py.
#: Weights of a row's coordinates beside its spectral features. Between embeddings and other
#: unit vectors, long distances mean something too.
BLENDS, UNIT_VECTOR_BLEND = (0.5, 0.15), 1.2
#: With fewer rows than this a graph is noisy: kernels widen, and coordinates count for more.
FEW_ROWS = 1000
#: What counts for a partition beside the share of edges that it leaves uncut.
ENTROPY_WEIGHT, SILHOUETTE_WEIGHT, GAP_WEIGHT = 0.07, 0.15, 0.4
#: What each cluster costs, in rows.
CLUSTER_COST = 2
#: Beside a text or vector, so many numbers and categories have half their full weight.
TEXT_COLUMNS = 6
#: Eigenvalues under this are all as good as 0.
TINY_EIGENVALUE = 3e-5
#: The weight of the class probabilities beside spectral features of length 1.
LABEL_WEIGHT = 2.0


class LabelGuidance:
    """Features that draw the rows of a class together, from a `model` fitted on `index` and `y`.

    Attributes
    ----------
    features : ndarray of shape (sample, Q)
        Class probabilities, which fade to 0 for rows that no label reaches.
    view, coordinates
        The model's metric, in which rows of a class are neighbors, and the sample in it.
    labeled, codes : ndarray
        The labeled rows of the index, and their class numbers.
    """

    def __init__(self, model: SemiKernelClassifier, index: RowIndex, y: Any) -> None:
        codes, sample = model.label_encoder_.encode(y), index.order[:SAMPLE_ROWS]
        self.labeled = np.flatnonzero(model.target_.is_labeled(codes))
        self.codes, self.view = codes[self.labeled], model.predictor_.view
        self.coordinates = self.view(index.sample)
        is_reached = 1 - NewClasses(model, index, y).scores_of(index.sample)
        guesses = model.label_distributions_[sample] * is_reached[:, None]
        given = model.target_.certain(codes[sample])
        self.features = LABEL_WEIGHT * np.where(given.any(axis=1, keepdims=True), given, guesses)


@dataclass(frozen=True)
class SpectralPartition:
    """The k-means `centers` and `clusters` of the sample's `features`."""

    features: Array
    centers: Array
    clusters: Array

    @property
    def closeness(self) -> Array:
        """Largest at the nearest center. It is linear in the features, so it may be averaged."""
        return self.features @ self.centers.T - squared_norms(self.centers) / 2

    @property
    def silhouette(self) -> float:
        """By distances to the two nearest centers."""
        if len(self.centers) < 2:
            return 0.0
        distances = np.partition(euclidean_distances(self.features, self.centers), 1, axis=1)
        return float(1 - np.mean(distances[:, 0] / distances[:, 1].clip(1e-12)))


class MultiViewSpectralClustering:
    """Cuts the sample of an index into clusters, by the spectra of all its graphs.

    Attributes
    ----------
    view, coordinates
        The graphs' views, joined, and the sample in that view.
    n_distinct : int
        How many rows that view tells apart.
    """

    def __init__(self, index: RowIndex, guidance: LabelGuidance | None = None) -> None:
        self.guidance = guidance
        self.graphs, self.weights = _weighted_graphs(index)
        parts = [index.in_views[graph.view_name] for graph in self.graphs]
        gains = np.repeat(self.weights**0.5, [part.shape[1] for part in parts])
        axes = gains[:, None] * principal_axes(np.hstack(parts) * gains, N_COMPONENTS)
        self.view = combine([graph.view for graph in self.graphs], axes)
        self.coordinates = self.view(index.sample)
        self.n_distinct = min(
            len(distinct_rows(self.coordinates)[0]), len(distinct_rows(index.sample)[0])
        )
        self._graph_rows = [part[:, :GRAPH_COLUMNS] for part in parts]
        self._kernels = {self.graphs[0].spectral.rank: [graph.spectral for graph in self.graphs]}
        self._smoothing = max(FEW_ROWS / len(self.coordinates), 1) ** 0.5
        self._blends = [blend * self._smoothing for blend in BLENDS]
        if _has_unit_vectors(index):
            self._blends = [UNIT_VECTOR_BLEND]

    def best(self, count: int) -> SpectralPartition:
        """Of the partitions at each blend, the one that cuts the graphs best."""
        self._spectra(count)
        partitions = thread_map(lambda blend: self.cut(count, blend), self._blends)
        return max(partitions, key=self._cohesion)

    def search_view(self) -> View:
        """The view in which other rows find their neighbors in the sample."""
        if not self.guidance:
            return self.view
        rows = np.hstack([self.coordinates, self.guidance.coordinates])
        return combine([self.view, self.guidance.view], principal_axes(rows, N_COMPONENTS))

    def choose_count(self, most: int) -> int:
        """Try ever more clusters until that stops paying; then the counts at gaps between."""
        at_least = self.guidance.features.shape[1] if self.guidance else 2
        most = max(min(most, self.n_distinct // MIN_MEAN_SIZE), at_least)
        if (most := min(most, self.n_distinct)) <= at_least:
            return most
        scores: dict[int, float] = {}

        def best_with(counts: list[int]) -> int:
            new = [count for count in dict.fromkeys(counts) if count not in scores]
            self._spectra(max(counts))
            scores.update(zip(new, thread_map(self._score, new), strict=True))
            return max(scores, key=scores.__getitem__)

        for counts in _growing(at_least, most):
            best = best_with(counts)
            # Many clusters may form a few families, whose score is a first peak.
            peak = max(scores, key=lambda count: (count > 12, scores[count]))
            if counts[-1] > max(1.4 * peak, 30):
                break
        passed = np.arange(at_least, max(scores) + 1)
        by_gap = passed[np.argsort(-self._gaps(passed), kind="stable")]
        near = by_gap[np.abs(by_gap - best) <= best / 5]
        return best_with([*by_gap[:2].tolist(), *near[:2].tolist()])

    def cut(self, count: int, blend: float) -> SpectralPartition:
        features = self.features(count, blend)
        start = _ward_centers(features, count)
        kmeans = KMeans(len(start), init=start, n_init=1, tol=1e-3).fit(features)
        return SpectralPartition(features, kmeans.cluster_centers_, kmeans.labels_)

    def features(self, count: int, blend: float) -> Array:
        """The leading directions of all spectral features side by side, then the coordinates.

        Where the spectra have a gap after `count` eigenvalues, the graphs fall into that many
        parts, and all else fades.
        """
        size = int(1.5 * count + 2)
        fading = float(np.exp(-self._gaps(np.array([count]))[0]))
        width, parts = fading * self._smoothing, []
        for kernel, weight in zip(self._spectra(count), self.weights, strict=True):
            edge = _eigenvalues(kernel, np.array(count))
            tuned = kernel.with_transfer(width=width * float(edge) / kernel.unit_)
            features = tuned.node_features()[:, : size + 30] * weight**0.5
            parts.append(features[kernel.graph_.nodes_])
        joined = np.hstack(parts, dtype=np.float32)
        joined -= joined.mean(axis=0)
        spectral = unit_rows(joined @ leading_eigenpairs(joined.T @ joined, size)[1])
        coordinates = blend * fading * unit_rows(self.coordinates[:, :size])
        guided = [self.guidance.features] if self.guidance else []
        return np.hstack([*guided, spectral, coordinates], dtype=np.float32)

    def _score(self, count: int) -> float:
        partition = self.cut(count, self._blends[0])
        gap = self._gaps(np.array([count]))[0]
        # A few stray rows open a gap too, so it counts as far as the clusters are of like size.
        evenness = entropy(np.bincount(partition.clusters)) / np.log(count)
        clarity = SILHOUETTE_WEIGHT * partition.silhouette + GAP_WEIGHT * min(gap, 1) * evenness
        return self._cohesion(partition) + clarity - CLUSTER_COST * count / self.n_distinct

    def _cohesion(self, partition: SpectralPartition) -> float:
        """The share of edge weight inside clusters, and a reward for saying much.

        Unlike modularity's, this reward does not dwindle as clusters get many.
        """
        starts, ends, weights = self._edges
        inside = weights @ (partition.clusters[starts] == partition.clusters[ends])
        return inside + ENTROPY_WEIGHT * entropy(np.bincount(partition.clusters))

    def _gaps(self, counts: Array) -> Array:
        """The log ratio of the eigenvalues around each count, beyond that of a chain of rows."""
        kernels = self._spectra(counts.max())
        before, after = (
            self.weights @ [_eigenvalues(kernel, ranks) for kernel in kernels]
            for ranks in (counts - 1, counts)
        )
        return np.maximum(np.log(after / before) - 2 * np.log(counts / (counts - 1).clip(1)), 0)

    def _spectra(self, count: int) -> list[Spectral]:
        """Kernels with enough eigenvectors for `count` clusters."""
        rank = min(self._kernels)
        while rank < 1.25 * count:
            rank = round(2.5 * rank)
        if rank not in self._kernels:

            def refit(number: int) -> Spectral:
                kernel = clone(self.graphs[number].spectral).set_params(rank=rank)
                return kernel.fit(self._graph_rows[number])

            self._kernels[rank] = list(thread_map(refit, range(len(self.graphs))))
        return self._kernels[rank]

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array]:
        """The rows at both ends of every graph's edges, and weights that add up to 1."""
        edges = []
        for candidate, weight in zip(self.graphs, self.weights, strict=True):
            graph = candidate.spectral.graph_
            rows, links = np.unique(graph.nodes_, return_index=True)[1], graph.affinity_.tocoo()
            edges.append((rows[links.row], rows[links.col], weight * links.data / links.sum()))
        starts, ends, weights = map(np.concatenate, zip(*edges, strict=True))
        return starts, ends, weights


def _ward_centers(features: Array, count: int) -> Array:
    """A start for k-means that, unlike a random one, seldom leaves two centers in one cluster."""
    rows = features[distinct_rows(features)[0]][: max(WARD_ROWS, 12 * count)].astype(np.float64)
    if len(rows) <= count:
        return rows
    tree = ward(squareform(euclidean_distances(rows), checks=False))
    clusters = fcluster(tree, count, "maxclust") - 1
    members = one_hot(clusters, clusters.max() + 1)
    return members.T @ rows / members.sum(axis=0)[:, None]


def _eigenvalues(kernel: Spectral, ranks: Array) -> Array:
    return kernel.eigenvalues_.take(ranks, mode="clip") + TINY_EIGENVALUE


def _growing(first: int, last: int) -> Iterator[list[int]]:
    """Counts, two at a time: each one up to 12, and then steps of a fifth."""
    counts = [first]
    while counts[-1] < last:
        counts.append(min(counts[-1] + 1 if counts[-1] < 12 else round(1.2 * counts[-1]), last))
    return (counts[start : start + 2] for start in range(0, len(counts), 2))


def _weighted_graphs(index: RowIndex) -> tuple[list[GraphCandidate], Array]:
    """A text or vector counts at least as much as all views of numbers and categories together.

    An embedded text's spelling is left to the view of all columns.
    """
    apart = [group for group in index.groups if group.kind in ("text", "vector")]
    embedded = {group.name for group in apart if group.kind == "vector"}
    spellings = {view_name(g) for g in apart if g.kind == "text" and g.name in embedded}
    graphs = [graph for graph in index.graphs if graph.view_name not in spellings] or index.graphs
    is_plain = ~np.isin([g.view_name for g in graphs], [ALL_COLUMNS, *map(view_name, apart)])
    weights = np.where(is_plain, 1 / max(is_plain.sum(), 1), 1)
    if apart and index.encoder and is_plain.any():
        n_plain = len(set(index.encoder.kinds_) - {group.name for group in apart})
        has_plain = is_plain | [graph.view_name == ALL_COLUMNS for graph in graphs]
        weights[has_plain] *= max(n_plain, 1) / (n_plain + TEXT_COLUMNS)
    return graphs, weights / weights.sum()


def _has_unit_vectors(index: RowIndex) -> bool:
    if any(group.kind in ("text", "vector") for group in index.groups):
        return True
    is_unit = np.abs(squared_norms(index.sample[:100].astype(np.float64)) - 1) < 0.01
    return not sp.issparse(index.sample) and index.sample.shape[1] > 30 and bool(is_unit.all())
