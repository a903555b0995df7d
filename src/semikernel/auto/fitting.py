"""One fit: from an index and its labels to a logit for every node and class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semikernel.auto.calibration import Calibrator, reliability
from semikernel.auto.index import RowIndex
from semikernel.auto.interpolation import GraphInterpolator, extend
from semikernel.auto.learned_graph import LearnedGraph
from semikernel.auto.members import Member
from semikernel.auto.mix import Mix
from semikernel.auto.predictor import Predictor
from semikernel.auto.propagation import Propagation
from semikernel.auto.shares import COLLECTED, RECORDS, Shares, estimate_shares
from semikernel.auto.supervision import Supervision
from semikernel.core.progress import step
from semikernel.core.types import Array

#: The mix keeps up to this part of the final scores: the less, the more it trusted graphs.
MAX_KEPT = 0.9
#: It keeps less, down to this factor, where the labels outnumber the anchors: its kernels then only
#: approximate them, while the graph uses each one.
MIN_ANCHORED = 0.4
#: Spreading is right more often than the mix that it starts from, but has no honest held-out
#: scores. It takes the mix's slope times this.
SPREAD_GAIN = 1.1
#: The mix's own slope is too steep by about this factor, since the same held-out scores chose its
#: weights.
OPTIMISM = 0.88


@dataclass
class Fit:
    """The result on the nodes of the index, and its parts."""

    logits: Array
    novelty: Array
    mix: Mix
    graph: LearnedGraph
    shares: Shares
    calibrator: Calibrator
    #: The part of the logits that comes through the graph, and the factor on the members' part.
    smooth: Array
    direct_slope: float

    def at(self, index: RowIndex, rows: Array) -> tuple[Array, Array]:
        """The logits and the novelty of some rows of the index."""
        if index.is_sampled:
            return self.predictor()(index.rows[rows])
        nodes = np.argsort(index.order)[rows]
        return self.logits[nodes], self.novelty[nodes]

    def predictor(self) -> Predictor:
        values = np.column_stack([self.smooth, self.novelty])
        interpolator = GraphInterpolator().fit(self.graph.graph, self.graph.nodes, values)
        slope = self.direct_slope * self.mix.gain
        members = [(member, slope * weight) for member, weight in self.mix.members]
        return Predictor(self.graph.view, interpolator, members)


def fit_labels(
    index: RowIndex,
    labels: Supervision,
    members: Sequence[Member],
    known_shares: Array,
    earlier_graph: LearnedGraph | None = None,
) -> Fit:
    """`known_shares` has each class's share of the rows, or NaN."""
    with step("Weighing kernels"):
        mix = Mix(index, labels, members)
    trust = reliability(mix, labels)
    logits, held_out = trust.slope * mix.on_sample, trust.slope * mix.held_out
    prior = RECORDS if index.has_categories else COLLECTED
    shares = estimate_shares(logits, held_out, labels.codes, labels.origins, index.seed, prior)
    shares = shares.given(known_shares)
    propagation = Propagation(labels.node_codes, shares)
    graph = earlier_graph
    if graph is None or not graph.serves(index, mix, labels):
        graph = LearnedGraph(index, mix, labels, propagation)
    with step("Spreading the labels"):
        vote = extend(mix.gain * mix.vote_weight * mix.vote.scores, graph.nodes, graph.graph)
        spread, novelty = graph.spread(
            vote + mix.direct, labels, propagation, mix.vote.is_clustered
        )
    anchored = max((labels.n_anchors / len(labels)) ** 0.5, MIN_ANCHORED)
    # With that many, a new row also does well to follow the labels of its nearest nodes.
    spread += (1 - anchored**2) * (propagation.clamped(spread) - spread)
    kept = MAX_KEPT * (1 - mix.graph_weight) * anchored
    mix_slope = trust.slope * kept * OPTIMISM
    smooth = mix_slope * vote + trust.slope * (1 - kept) * SPREAD_GAIN * spread
    # Equal rows get equal answers, although only one of them may have a label.
    values = graph.graph.node_means(np.column_stack([smooth, novelty]))[graph.graph.nodes_]
    smooth, novelty, direct = values[:, :-1], values[:, -1], mix_slope * mix.direct
    smooth += shares.offsets(smooth + direct)
    calibrator = Calibrator(shares.mean, trust.doubt)
    return Fit(smooth + direct, novelty, mix, graph, shares, calibrator, smooth, mix_slope)
