"""A graph of all nodes in a metric that the first mix taught, and the labels spread over it."""

from collections.abc import Iterator

import numpy as np

from semikernel.auto.candidates import cluster_candidates, graph_candidate
from semikernel.auto.index import RowIndex
from semikernel.auto.metric import learn_metric
from semikernel.auto.mix import Mix
from semikernel.auto.propagation import Propagation, unit
from semikernel.auto.supervision import Supervision
from semikernel.auto.views import View, combine, principal_view
from semikernel.auto.vote import kernel_vote
from semikernel.core.blocks import map_blocks
from semikernel.core.progress import step
from semikernel.core.types import Array

LEARNED = "learned"
#: A view with less weight than this stays out of the learned metric.
MIN_VIEW_WEIGHT = 0.03
MAX_IMPORTANT_COLUMNS = 50
#: A graph is built anew once the labels have grown by this factor, or the mix has changed its mind
#: on this share of the sample. On few rows it always is, since that is quick.
MAX_GROWTH, MAX_CHANGE, MIN_REUSED_ROWS = 1.3, 0.04, 2000


class LearnedGraph:
    """The costly half of a fit, which later fits on the same index may share.

    Attributes
    ----------
    view : View
    nodes : ndarray
        The nodes of the index in that view.
    kernel : GraphCandidate
    """

    def __init__(
        self, index: RowIndex, mix: Mix, labels: Supervision, propagation: Propagation
    ) -> None:
        self._index_key, self._counts = index.key, labels.counts
        self._taught = labels.classes[mix.on_sample.argmax(axis=1)]
        with step("Learning a metric"):
            self.view, self.nodes = _learn_view(index, mix, propagation)
        with step("Linking the rows"):
            self.kernel = graph_candidate(LEARNED, self.view, self.nodes, 1, index.seed)
        self.graph = self.kernel.spectral.graph_

    def serves(self, index: RowIndex, mix: Mix, labels: Supervision) -> bool:
        """Whether a later mix would teach about the same metric."""
        if index.key != self._index_key or labels.n_classes != len(self._counts):
            return False
        is_changed = labels.classes[mix.on_sample.argmax(axis=1)] != self._taught
        has_grown = len(labels) > MAX_GROWTH * self._counts.sum()
        return len(index) > MIN_REUSED_ROWS and not has_grown and is_changed.mean() < MAX_CHANGE

    def spread(
        self, earlier: Array, labels: Supervision, propagation: Propagation, is_clustered: bool
    ) -> tuple[Array, Array]:
        """Scores and novelty for each node, given the `earlier` scores of the mix.

        The scores are the mean of a vote in the learned view, and of that vote spread over the
        graph. A learned metric opens gaps of its own, so clusters count only if the mix saw some.
        """
        labeled = {LEARNED: self.view(labels.rows.matrix)}
        anchors = {LEARNED: labeled[LEARNED][: labels.n_anchors]}
        graphs = [self.kernel] if is_clustered else []
        clusters = cluster_candidates(graphs, anchors, labels.anchor_codes)
        vote = unit(kernel_vote([self.kernel, *clusters], labeled, labels).scores)
        scores = (vote + propagation.spread(vote + earlier / 2, [(self.graph, 1)])) / 2
        if clusters:
            return scores, _novelty(clusters[0].rows, clusters[0].embed(anchors[LEARNED]))
        return scores, _novelty(self.kernel.rows[0], self.kernel.embed(anchors[LEARNED])[0])


def _learn_view(index: RowIndex, mix: Mix, propagation: Propagation) -> tuple[View, Array]:
    """The learned view, and the nodes in it."""
    scores = mix.on_sample
    if graphs := [(c.spectral.graph_, weight) for c, weight in mix.vote.graphs]:
        trust = mix.graph_weight
        scores = trust * propagation.spread(scores, graphs) + (1 - trust) * scores
    views, parts, weights = zip(*_weighted_views(index, mix), strict=True)
    gains = np.repeat(np.sqrt(weights, dtype=np.float32), [view.width for view in views])
    nodes = np.hstack(parts)
    metric = learn_metric(nodes[: len(scores)] * gains, propagation.probabilities(scores))
    metric = (gains[:, None] * metric).astype(np.float32)
    return combine(views, metric), nodes @ metric


def _weighted_views(index: RowIndex, mix: Mix) -> Iterator[tuple[View, Array, float]]:
    """The views that had a say in the mix, the nodes in each, and their weights."""
    weights = mix.view_weights
    floor = min(MIN_VIEW_WEIGHT, max(mix.column_weight, *weights.values()))
    for name, weight in weights.items():
        if weight >= floor:
            yield index.views[name], index.nodes_in(name), weight
    if index.standardized and mix.column_weight >= floor:
        important = index.standardized.weighted(mix.importances, MAX_IMPORTANT_COLUMNS)
        view = principal_view(index.sample, important)
        yield view, index.on_nodes(lambda rows: view(rows.matrix)), mix.column_weight


def _novelty(features: Array, labeled: Array) -> Array:
    """1 minus the spectral kernel with the most similar labeled row."""
    labeled = labeled.T.astype(np.float32)
    nearest = map_blocks(
        lambda rows: (rows.astype(np.float32) @ labeled).max(axis=1),
        features,
        width=labeled.shape[1],
    )
    return (1 - nearest).clip(0, 1)
