"""From a survey and its labels to a calibrated score for every row."""

from dataclasses import dataclass

import numpy as np

from semikernel.auto.beliefs import Beliefs, unit
from semikernel.auto.calibration import blend, fit_slope
from semikernel.auto.candidates import (
    Candidate,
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

#: Rows in the final graph. Any others are labeled as new rows are.
MAX_NODES = 100_000
ESTIMATED_FIRMNESS, KNOWN_FIRMNESS = 0.85, 0.99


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
    kernel: Candidate


def label_rows(survey: Survey, X: Matrix, codes: Array, shares: Array) -> Labeling:
    """Label the rows of X, whose `codes` may leave out labels that the survey saw.

    `shares` has each class's known share of the rows, or NaN.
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
        scores, earlier = _second_stage(first, final, clusters, nodes, beliefs, anchors)
    features = clusters[0].rows if clusters else final.rows[0]
    novelty = _novelty(features, features[anchors])
    logits = blend(beliefs.logits(scores, slope), beliefs.logits(earlier, slope), novelty)

    assert final.spectral is not None
    field = Field(final.spectral.graph_)
    values = np.empty((len(rows), n_classes + 1))
    values[survey.order[:MAX_NODES]] = field.fit_values(nodes, np.column_stack([logits, novelty]))
    if len(others := survey.order[MAX_NODES:]):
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
        on_graphs = sum(weight for _, weight in first.graphs)
        scores = on_graphs * beliefs.spread(scores, first.graphs) + (1 - on_graphs) * scores
    views, rows, weights = zip(*first.views, strict=True)
    gains = np.repeat(np.sqrt(weights, dtype=np.float32), [view.width for view in views])
    metric = learn_metric(np.hstack(rows) * gains, beliefs.probabilities(scores))
    return combine(views, gains[:, None] * metric)


def _second_stage(
    first: FirstStage,
    final: Candidate,
    clusters: list[Candidate],
    nodes: Array,
    beliefs: Beliefs,
    anchors: Array,
) -> tuple[Array, Array]:
    """Scores from a vote in the learned view, and the first stage's scores on the same rows.

    The less the first stage trusted graphs, the more of it is kept.
    """
    assert final.spectral is not None
    plain = [plain_candidate("learned", nodes, gamma, 0.1) for gamma in (None, 0.5, 3)]
    vote = kernel_vote([final, *clusters, *plain], beliefs.codes, anchors, len(beliefs.shares))
    earlier, n = unit(first.scores), len(first.scores)
    if n < len(nodes):
        earlier = np.vstack([earlier, Trend().fit(nodes[:n], earlier)(nodes[n:])])
    scores = unit(vote.scores)
    spread = beliefs.spread(scores + 0.5 * earlier, [(final.spectral.graph_, 1)])
    kept = 0.8 * (1 - sum(weight for _, weight in first.graphs))
    return (1 - kept) * (scores + spread) / 2 + kept * earlier, earlier


def _novelty(features: Array, labeled: Array) -> Array:
    """1 minus the spectral kernel with the most similar labeled row."""
    nearest = map_blocks(lambda rows: (rows @ labeled.T).max(axis=1), features, width=len(labeled))
    return (1 - nearest).clip(0, 1)
