"""One fit: from an index and its labels to a logit for every node and class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from semikernel.auto.calibration import Calibrator, least_known, reliability
from semikernel.auto.index import RowIndex
from semikernel.auto.interpolation import GraphInterpolator, extend
from semikernel.auto.learned_graph import LearnedGraph
from semikernel.auto.members import Member
from semikernel.auto.mix import Mix
from semikernel.auto.predictor import Predictor
from semikernel.auto.propagation import Propagation
from semikernel.auto.shares import Shares
from semikernel.auto.supervision import Supervision
from semikernel.core.labels import UNLABELED
from semikernel.core.progress import step
from semikernel.core.types import Array

#: The mix keeps the part of the final scores that it did not trust graphs with. It keeps less, down
#: to this factor, where the labels outnumber the anchors: its kernels then only approximate them,
#: while the graph uses each one.
MIN_ANCHORED = 0.4
#: The graph sees 100 components of a text or vector, and so loses what more labels would teach.
#: Its part is halved once the members that see all have the weight of so many labels.
WIDE_LABELS = 250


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
    #: Where the members have each class.
    columns: Array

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
        return Predictor(self.graph.view, interpolator, members, self.columns)


def fit_labels(
    index: RowIndex,
    labels: Supervision,
    members: Sequence[Member],
    known_shares: Array,
    earlier_graph: LearnedGraph | None = None,
    share_draws: Array | None = None,
) -> Fit:
    """`known_shares` has each class's share of the rows, or NaN. `share_draws` replace both."""
    with step("Weighing kernels"):
        mix = Mix(index, labels, members)
    trust = reliability(index, mix, labels)
    shares = trust.shares.given(known_shares[labels.classes])
    shares = shares if share_draws is None else Shares(share_draws[:, labels.classes])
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
    kept = (1 - mix.graph_weight) * anchored
    kept = 1 - (1 - kept) / (1 + (mix.wide_weight * len(labels) / WIDE_LABELS) ** 2)
    mix_slope = trust.slope * kept
    smooth = mix_slope * vote + trust.slope * (1 - kept) * spread
    # Equal rows get equal answers, although only one of them may have a label.
    values = graph.graph.node_means(np.column_stack([smooth, novelty]))[graph.graph.nodes_]
    smooth, novelty, direct = values[:, :-1], values[:, -1], mix_slope * mix.direct
    smooth += shares.offsets(smooth + direct, int(np.sum(labels.node_codes != UNLABELED)))
    smooth, direct = trust.caution * smooth, trust.caution * direct
    mix_slope *= trust.caution
    columns = labels.classes.argsort()
    logits, smooth = (smooth + direct)[:, columns], smooth[:, columns]
    shares = replace(shares, draws=shares.draws[:, columns])
    calibrator = Calibrator(shares.mean, trust.doubt, min_known=least_known(labels))
    return Fit(logits, novelty, mix, graph, shares, calibrator, smooth, mix_slope, columns)
