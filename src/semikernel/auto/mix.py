"""The first stage: every member learns the labels, and they are mixed by held-out performance."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy

import numpy as np

from semikernel.auto.candidates import cluster_candidates
from semikernel.auto.index import RowIndex
from semikernel.auto.members import Member
from semikernel.auto.members.forest import Forest
from semikernel.auto.members.kernel import ColumnMember
from semikernel.auto.mixer import mixing_weights
from semikernel.auto.propagation import size_of
from semikernel.auto.supervision import Supervision
from semikernel.auto.vote import kernel_vote
from semikernel.core.threads import thread_map


class Mix:
    """The kernels' vote and the members, with weights that make their sum of unit size.

    Attributes
    ----------
    vote, vote_weight, members
        The weights add up to 1. Members that count for nothing are left out.
    gain : float
        The factor that brings the weighted mean of their scores to unit size.
    direct : ndarray of shape (nodes, Q)
        The members' part of the mixed scores.
    on_sample, held_out : ndarray
        The mixed scores of the sample, and of the anchors had their labels been left out.
    """

    def __init__(self, index: RowIndex, labels: Supervision, members: Sequence[Member]) -> None:
        members = [member for member in members if member.suits(labels)]
        names = dict.fromkeys(candidate.view_name for candidate in index.candidates)
        labeled = {name: index.views[name](labels.rows.matrix) for name in names}
        anchors = {name: rows[: labels.n_anchors] for name, rows in labeled.items()}
        clusters = cluster_candidates(index.graphs, anchors, labels.anchor_codes)
        self.vote = kernel_vote([*index.candidates, *clusters], labeled, labels)
        fitted = [copy(member) for member in members]
        list(
            thread_map(lambda member: member.fit(labels), [m for m in fitted if not m.is_threaded])
        )
        for member in (member for member in fitted if member.is_threaded):
            member.fit(labels)
        held_out = [self.vote.held_out, *(member.held_out_ for member in fitted)]
        weights = mixing_weights(
            [scores[labels.is_testable] for scores in held_out],
            labels.targets[np.flatnonzero(labels.is_testable)],
            [self.vote.cluster_odds, *(member.odds for member in fitted)],
        )
        self.vote_weight = float(weights[0])
        self.members = [(m, float(w)) for m, w in zip(fitted, weights[1:], strict=True) if w]
        # The first columns of the trees are the standardized ones.
        forests = (member for member in fitted if isinstance(member, Forest))
        width = len(index.standardized.columns) if index.standardized else 0
        self.importances = next((forest.importances_[:width] for forest in forests), np.ones(0))

        direct = np.zeros((len(index.nodes), labels.n_classes))
        for member, weight in self.members:
            direct += weight * index.on_nodes(member.scores)
        on_sample = direct[: len(self.vote.scores)] + self.vote_weight * self.vote.scores
        self.gain = 1 / size_of(on_sample)
        self.direct, self.on_sample = self.gain * direct, self.gain * on_sample
        self.held_out = self.gain * np.tensordot(weights, held_out, 1)

    @property
    def weights(self) -> dict[str, float]:
        """Of every kernel and member by name, heaviest first."""
        weights = {f"{c.name} on {c.view_name}": w * self.vote_weight for c, w in self.vote.weights}
        weights |= {member.name: weight for member, weight in self.members}
        return dict(sorted(weights.items(), key=lambda item: -item[1]))

    @property
    def graph_weight(self) -> float:
        return self.vote_weight * sum(weight for _, weight in self.vote.graphs)

    @property
    def column_weight(self) -> float:
        """Of the members that pick out single columns."""
        return sum(w for member, w in self.members if isinstance(member, Forest | ColumnMember))

    @property
    def wide_weight(self) -> float:
        """Of the other members, which see more of a row than any view does."""
        return 1 - self.vote_weight - self.column_weight

    @property
    def view_weights(self) -> dict[str, float]:
        """What `column_weight` leaves, shared among the views as the vote has it."""
        weights: dict[str, float] = defaultdict(float)
        for candidate, weight in self.vote.weights:
            weights[candidate.view_name] += weight * (1 - self.column_weight)
        return weights
