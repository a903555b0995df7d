"""One fit: from an index and its labels to a logit for every node and class, and for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semikernel.auto.calibration.calibrator import LogitCalibrator, least_known, reliability
from semikernel.auto.calibration.priors import ClassPriors
from semikernel.auto.distillation import DistilledPredictor
from semikernel.auto.index import EncodedRows, RowIndex
from semikernel.auto.index.views import View
from semikernel.auto.interpolation import GraphInterpolator, extend
from semikernel.auto.labeled_set import LabeledClasses
from semikernel.auto.members import Member
from semikernel.auto.propagation import LearnedGraph, Propagation
from semikernel.auto.stacking import Stack
from semikernel.core.progress import step
from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: The stack keeps the part of the final scores that it did not trust graphs with. It keeps less,
#: down to this factor, where the labels outnumber the inducing points: its kernels then only
#: approximate them, while the graph uses each one.
MIN_EXACTNESS = 0.4
#: The graph sees 100 components of a text or vector, and so loses what more labels would teach.
#: Its part is halved once the members that see all have the weight of so many labels.
WIDE_LABELS = 250


class Predictor(Storable, tag="auto.Predictor"):
    """What the graph says of a row in the learned `view`, plus the `members`' weighted scores.

    The members have their own order of the classes, from which `columns` picks the given one.
    Where it has a `shortcut_`, that answers most rows in their place.
    """

    _stored = ("shortcut_",)
    shortcut_: DistilledPredictor | None = None

    def __init__(
        self,
        view: View,
        interpolator: GraphInterpolator,
        members: list[tuple[Member, float]],
        columns: Array | None = None,
    ) -> None:
        self.view = view
        self.interpolator = interpolator
        self.members = members
        self.columns = columns

    def __call__(self, rows: EncodedRows) -> tuple[Array, Array]:
        """The logits and the novelty of each row."""
        shortcut = self.shortcut_
        values = shortcut(rows, self.view, self._in_full) if shortcut else self._in_full(rows)
        return values[:, :-1], np.clip(values[:, -1], 0, 1)

    def _in_full(self, rows: EncodedRows) -> Array:
        values = self.interpolator(self.view(rows.matrix))
        columns = slice(None) if self.columns is None else self.columns
        for member, weight in self.members:
            values[:, :-1] += weight * member.scores(rows)[:, columns]
        return values


@dataclass
class ClassifierFit:
    """The result on the nodes of the index, and its parts."""

    logits: Array
    novelty: Array
    stack: Stack
    graph: LearnedGraph
    priors: ClassPriors
    calibrator: LogitCalibrator
    #: The part of the logits that reaches new rows through the graph.
    graph_logits: Array
    #: The factor from the stack's inductive scores to the other part.
    inductive_factor: float
    #: Where the members have each class.
    columns: Array

    def at(self, index: RowIndex, rows: Array) -> tuple[Array, Array]:
        """The logits and the novelty of some rows of the index."""
        if index.is_sampled:
            return self.predictor()(index.rows[rows])
        nodes = np.argsort(index.order)[rows]
        return self.logits[nodes], self.novelty[nodes]

    def predictor(self) -> Predictor:
        values = np.column_stack([self.graph_logits, self.novelty])
        interpolator = GraphInterpolator().fit(self.graph.graph, self.graph.nodes, values)
        factor = self.inductive_factor * self.stack.gain
        members = [
            (member, factor * weight)
            for member, weight in self.stack.members
            if not member.is_transductive
        ]
        return Predictor(self.graph.view, interpolator, members, self.columns)


def fit_labels(
    index: RowIndex,
    labels: LabeledClasses,
    members: Sequence[Member],
    known_shares: Array,
    earlier_graph: LearnedGraph | None = None,
    share_draws: Array | None = None,
) -> ClassifierFit:
    """Stack the members, judge them, spread their scores over a graph, and make those logits.

    `known_shares` has each class's share of the rows, or NaN. `share_draws` replace both those
    and the estimates.
    """
    with step("Weighing kernels"):
        stack = Stack(index, labels, members)

    trust = reliability(index, stack, labels)
    if share_draws is None:
        priors = trust.priors.given(known_shares[labels.classes])
    else:
        priors = ClassPriors(share_draws[:, labels.classes])

    propagation = Propagation(labels, priors)
    graph = earlier_graph
    if graph is None or not graph.serves(index, stack, labels):
        graph = LearnedGraph(index, stack, propagation)
    scores, inductive_share, novelty = _final_scores(stack, graph, propagation)

    graph_logits = trust.inverse_temperature * scores
    inductive_factor = trust.inverse_temperature * inductive_share
    n_labeled = int(labels.is_labeled_node.sum())
    graph_logits += priors.offsets(graph_logits + inductive_factor * stack.inductive, n_labeled)
    graph_logits *= trust.caution
    inductive_factor *= trust.caution
    logits = graph_logits + inductive_factor * stack.inductive

    columns = labels.classes.argsort()
    priors = ClassPriors(priors.draws[:, columns])
    calibrator = LogitCalibrator(priors.mean, trust.null_probability, min_known=least_known(labels))
    return ClassifierFit(
        logits=logits[:, columns],
        novelty=novelty,
        stack=stack,
        graph=graph,
        priors=priors,
        calibrator=calibrator,
        graph_logits=graph_logits[:, columns],
        inductive_factor=inductive_factor,
        columns=columns,
    )


def _final_scores(
    stack: Stack, graph: LearnedGraph, propagation: Propagation
) -> tuple[Array, float, Array]:
    """Blend the stacked scores with those that have spread over the graph.

    The results are the nodes' scores without the stack's inductive part, the share with which
    that part is to be added, and the nodes' novelty.
    """
    labels = propagation.labels
    with step("Spreading the labels"):
        transductive = extend(stack.transductive, graph.nodes, graph.graph)
        stacked = transductive + stack.inductive
        spread, novelty = graph.spread(stacked, propagation, stack.is_clustered)
    exactness = max((labels.n_inducing / len(labels)) ** 0.5, MIN_EXACTNESS)
    # With many labels, a new row also does well to follow those of its nearest nodes.
    spread += (1 - exactness**2) * (propagation.clamped(spread) - spread)
    graph_share = 1 - (1 - stack.graph_weight) * exactness
    graph_share /= 1 + (stack.wide_weight * len(labels) / WIDE_LABELS) ** 2
    scores = (1 - graph_share) * transductive + graph_share * spread
    # Equal rows get equal answers, although only one of them may have a label.
    values = graph.graph.node_means(np.column_stack([scores, novelty]))[graph.graph.nodes_]
    return values[:, :-1], 1 - graph_share, values[:, -1]
