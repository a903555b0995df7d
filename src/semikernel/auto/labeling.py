"""From a survey and its labels to a calibrated score for every row."""

from dataclasses import dataclass

import numpy as np

from semikernel.auto.beliefs import Beliefs, unit
from semikernel.auto.calibration import blend, fit_slope
from semikernel.auto.candidates import (
    Candidate,
    GraphCandidate,
    cluster_candidates,
    graph_candidate,
    plain_candidate,
)
from semikernel.auto.field import Field
from semikernel.auto.first_stage import FirstStage, first_stage
from semikernel.auto.metric import learn_metric
from semikernel.auto.regression import kernel_vote
from semikernel.auto.shares import class_shares
from semikernel.auto.survey import Survey
from semikernel.auto.trend import Trend
from semikernel.auto.views import View, combine
from semikernel.core.blocks import map_blocks
from semikernel.core.labels import UNLABELED
from semikernel.core.progress import step
from semikernel.core.types import Array, Matrix
from semikernel.graph.affinity import NeighborGraph

#: Rows in the final graph. Any others are labeled as new rows are.
MAX_NODES = 100_000
ESTIMATED_FIRMNESS, KNOWN_FIRMNESS = 0.85, 0.99
MAX_KEPT = 0.8
#: Kernels without a graph that the second stage also tries: linear, wide and narrow Gaussian.
PLAIN_GAMMAS, PLAIN_ODDS = (None, 0.5, 3), 0.1


@dataclass
class Labeling:
    """The result for each row of X, and the means to extend it: `field(view(rows))`.

    The field gives the class logits and, in its last column, the novelty. `kernel` holds the
    rows of X whose numbers are in `nodes`.
    """

    logits: Array
    novelty: Array
    view: View
    field: Field
    nodes: Array
    weights: dict[str, float]
    kernel: GraphCandidate


def label_rows(
    survey: Survey, X: Matrix, codes: Array, shares: Array, nodes_only: bool = False
) -> Labeling:
    """Label the rows of X, whose `codes` may leave out labels that the survey saw.

    `shares` has each class's known share of the rows, or NaN. With `nodes_only`, the rows
    beyond the graph are left at zero.
    """
    codes, n_classes = codes[survey.order], len(shares)
    counts = np.bincount(codes[codes != UNLABELED], minlength=n_classes)
    anchors = np.flatnonzero(codes[: survey.n_anchors] != UNLABELED)
    with step("Weighing kernels"):
        first = first_stage(survey, codes, anchors, n_classes)
    held_out = unit(first.held_out)
    slope = fit_slope(held_out, codes[anchors])
    firmness = ESTIMATED_FIRMNESS if np.isnan(shares).all() else KNOWN_FIRMNESS
    shares = class_shares(counts, slope * unit(first.scores), slope * held_out, shares)
    beliefs = Beliefs(codes[:MAX_NODES], shares, firmness)

    with step("Learning a metric"):
        view = _learn_view(first, beliefs)
        rows = view(X)
    nodes = rows[survey.order[:MAX_NODES]]
    with step("Spreading the labels"):
        final = graph_candidate("learned", nodes, survey.seed)
        # A learned metric opens gaps of its own, so only those seen before it are evidence.
        clusters = cluster_candidates([final] if first.is_clustered else [], codes, anchors)
        plain = [plain_candidate("learned", nodes, gamma, PLAIN_ODDS) for gamma in PLAIN_GAMMAS]
        graph = final.spectral.graph_
        earlier = _extend(unit(first.scores), nodes, graph)
        scores = _second_stage([final, *clusters, *plain], graph, earlier, beliefs, anchors)
    # The first stage counts for more if it distrusted graphs, and less if it saw few of the labels.
    seen = np.sum(codes[: len(first.scores)] != UNLABELED) / np.sum(beliefs.codes != UNLABELED)
    kept = MAX_KEPT * (1 - first.graph_weight) * seen
    scores = (1 - kept) * scores + kept * earlier
    features = clusters[0].rows if clusters else final.rows[0]
    novelty = _novelty(features, features[anchors])
    logits = blend(beliefs.logits(scores, slope), beliefs.logits(earlier, slope), seen, novelty)

    field = Field(graph)
    values = np.zeros((len(rows), n_classes + 1))
    values[survey.order[:MAX_NODES]] = field.fit_values(nodes, np.column_stack([logits, novelty]))
    if not nodes_only and len(others := survey.order[MAX_NODES:]):
        values[others] = field(rows[others])
    return Labeling(
        values[:, :-1],
        values[:, -1].clip(0, 1),
        view,
        field,
        survey.order[:MAX_NODES],
        first.weights,
        final,
    )


def _learn_view(first: FirstStage, beliefs: Beliefs) -> View:
    scores = first.scores
    if first.graphs:
        on_graphs = first.graph_weight
        scores = on_graphs * beliefs.spread(scores, first.graphs) + (1 - on_graphs) * scores
    views, rows, weights = zip(*first.views, strict=True)
    gains = np.repeat(np.sqrt(weights, dtype=np.float32), [view.width for view in views])
    metric = learn_metric(np.hstack(rows) * gains, beliefs.probabilities(scores))
    return combine(views, gains[:, None] * metric)


def _extend(scores: Array, nodes: Array, graph: NeighborGraph) -> Array:
    """Scores on the sample, carried to the other nodes: a trend, and what it misses nearby."""
    n = len(scores)
    if n == len(nodes):
        return scores
    trend = Trend().fit(nodes[:n], scores)(nodes)
    misses = np.zeros((len(nodes), scores.shape[1] + 1), np.float32)
    misses[:n] = np.column_stack([scores - trend[:n], np.ones(n)])
    nearby = graph.diffuse(misses, n_steps=1)[n:]
    return np.vstack([scores, trend[n:] + nearby[:, :-1] / (nearby[:, -1:] + 0.05)])


def _second_stage(
    candidates: list[Candidate],
    graph: NeighborGraph,
    earlier: Array,
    beliefs: Beliefs,
    anchors: Array,
) -> Array:
    """The mean of a vote in the learned view, and of that vote spread over its graph."""
    scores = unit(kernel_vote(candidates, beliefs.codes, anchors, len(beliefs.shares)).scores)
    return (scores + beliefs.spread(scores + earlier / 2, [(graph, 1)])) / 2


def _novelty(features: Array, labeled: Array) -> Array:
    """1 minus the spectral kernel with the most similar labeled row."""
    nearest = map_blocks(lambda rows: (rows @ labeled.T).max(axis=1), features, width=len(labeled))
    return (1 - nearest).clip(0, 1)
