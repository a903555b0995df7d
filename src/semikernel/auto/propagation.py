"""Label propagation: the stack's scores spread over a graph in a metric that they taught."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semikernel.auto.calibration.priors import ClassPriors
from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import graph_candidate
from semikernel.auto.labeled_set import LabeledClasses
from semikernel.auto.members.model_average import ModelAverage
from semikernel.auto.metric_learning import learn_view
from semikernel.auto.stacking import Stack, size_of
from semikernel.core.blocks import map_blocks
from semikernel.core.progress import step
from semikernel.core.types import Array
from semikernel.graph.affinity import NeighborGraph

LEARNED = "learned"
#: The factor from scores of unit size to logits while labels spread.
SHARPNESS = 6
#: Rounds of sharpening, and steps of a random walk in each.
N_ROUNDS, N_STEPS = 4, 3
#: A graph is built anew once the labels have grown by this factor, or the stack has changed its
#: mind on this share of the sample. On few rows it always is, since that is quick.
MAX_GROWTH, MAX_CHANGE, MIN_REUSED_ROWS = 1.3, 0.04, 2000


def unit_scores(scores: Array) -> Array:
    """Scores centered in each row, with a mean squared norm of 1, so that they can be added."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    return scores / size_of(scores)


@dataclass
class Propagation:
    """Spreads class scores over the first nodes of an index, some of which have `labels`."""

    labels: LabeledClasses
    priors: ClassPriors

    def probabilities(self, scores: Array) -> Array:
        """Sharp probabilities that follow the class priors; a labeled row is certain."""
        logits = (SHARPNESS * unit_scores(scores)).astype(np.float32)
        logits += self.priors.offsets(logits).astype(np.float32)
        probabilities = self.labels.target.distributions(logits)
        labeled, certain = self._certain(len(scores))
        probabilities[labeled] = certain
        return probabilities

    def clamped(self, scores: Array) -> Array:
        """Scores of unit size, with each labeled row's own label in place of its scores."""
        scores, (labeled, certain) = scores.copy(), self._certain(len(scores))
        scores[labeled] = unit_scores(certain)
        return scores

    def spread(self, scores: Array, graphs: Sequence[tuple[NeighborGraph, float]]) -> Array:
        """Sharpen and diffuse in turn, which moves class borders to where few edges cross."""
        scores = unit_scores(scores).astype(np.float32)
        for _ in range(N_ROUNDS):
            probabilities = self.probabilities(scores)
            diffused = sum(w * graph.diffuse(probabilities, N_STEPS) for graph, w in graphs)
            scores = unit_scores(np.asarray(diffused, np.float32))
        return scores

    def _certain(self, n_nodes: int) -> tuple[Array, Array]:
        """Which of the first nodes are labeled, and their probabilities."""
        labeled = np.flatnonzero(self.labels.is_labeled_node[:n_nodes])
        return labeled, self.labels.target.certain(self.labels.node_codes[labeled])


class LearnedGraph:
    """A graph of all nodes in the metric that a stack taught.

    It is the costly half of a fit, which later fits on the same index may share.

    Attributes
    ----------
    view : View
    nodes : ndarray
        The nodes of the index in that view.
    kernel : GraphCandidate
    graph : NeighborGraph
    """

    def __init__(self, index: RowIndex, stack: Stack, propagation: Propagation) -> None:
        labels = propagation.labels
        self._index_key, self._n_labels, self._n_outputs = index.key, len(labels), labels.n_outputs
        self._taught = _predicted_classes(stack, labels)
        with step("Learning a metric"):
            scores = stack.on_sample
            if stack.graphs:
                trust = stack.graph_weight
                scores = trust * propagation.spread(scores, stack.graphs) + (1 - trust) * scores
            self.view, self.nodes = learn_view(index, stack, propagation.probabilities(scores))
        with step("Linking the rows"):
            self.kernel = graph_candidate(LEARNED, self.view, self.nodes, 1, index.seed)
        self.graph = self.kernel.spectral.graph_

    def serves(self, index: RowIndex, stack: Stack, labels: LabeledClasses) -> bool:
        """Whether a later stack would teach about the same metric."""
        if index.key != self._index_key or labels.n_outputs != self._n_outputs:
            return False
        is_changed = _predicted_classes(stack, labels) != self._taught
        has_grown = len(labels) > MAX_GROWTH * self._n_labels
        return len(index) > MIN_REUSED_ROWS and not has_grown and is_changed.mean() < MAX_CHANGE

    def spread(
        self, stacked: Array, propagation: Propagation, is_clustered: bool
    ) -> tuple[Array, Array]:
        """Scores and novelty for each node, given its `stacked` scores.

        The scores are the mean of a Gaussian process in the learned view, and of that process
        spread over the graph. A learned metric opens gaps of its own, so clusters count only if
        the stack saw some.
        """
        graphs = [self.kernel] if is_clustered else []
        process = ModelAverage([self.kernel], graphs).fit(propagation.labels)
        regressed = unit_scores(process.scores_)
        diffused = propagation.spread(regressed + stacked / 2, [(self.graph, 1)])
        inducing = process.inducing_[LEARNED]
        if process.clusters_:
            clusters = process.clusters_[0]
            novelty = _novelty(clusters.rows, clusters.embed(inducing))
        else:
            novelty = _novelty(self.kernel.rows[0], self.kernel.embed(inducing)[0])
        return (regressed + diffused) / 2, novelty


def _predicted_classes(stack: Stack, labels: LabeledClasses) -> Array:
    """For the sample, by the given codes, which stay the same from fit to fit."""
    return labels.classes[labels.target.decode(stack.on_sample)]


def _novelty(features: Array, labeled: Array) -> Array:
    """1 minus the spectral kernel with the most similar labeled row."""
    labeled = labeled.T.astype(np.float32)
    nearest = map_blocks(
        lambda rows: (rows.astype(np.float32) @ labeled).max(axis=1),
        features,
        width=labeled.shape[1],
    )
    return (1 - nearest).clip(0, 1)
