"""Stacking: every member learns the labels, and counts by how well it predicts held-out ones."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy.special import gammaincinv, softmax

from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import Candidate, ClusterCandidate, GraphCandidate
from semikernel.auto.labeled_set import LabeledSet
from semikernel.auto.members import Member
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.graph.affinity import NeighborGraph

#: Weightings that are drawn from the prior, to average over the posterior.
N_DRAWS = 2000
#: A member with less weight is not worth its time.
MIN_WEIGHT = 0.05


class Stack:
    """The weighted mean of the members' scores, brought to unit size.

    Attributes
    ----------
    members : list of (Member, float)
        The fitted members and their weights, which add up to 1. Those of no weight are left out.
    gain : float
        The factor that brings the weighted mean of their scores to unit size.
    on_sample, held_out : ndarray
        The stacked scores of the sample, and of the inducing points without their own labels.
    transductive : ndarray of shape (sample, outputs)
        The part of the stacked scores that exists only on the sample.
    inductive : ndarray of shape (nodes, outputs)
        The part that comes from members which answer for any row.
    importances : ndarray
        How much each standardized column matters.
    """

    def __init__(self, index: RowIndex, labels: LabeledSet, members: Sequence[Member]) -> None:
        fitted = _fit_members(members, labels)
        held_out = [member.held_out_ for member in fitted]
        weights = stacking_weights(
            [scores[labels.is_testable] for scores in held_out],
            labels.targets[np.flatnonzero(labels.is_testable)],
            odds=[member.odds for member in fitted],
        )
        # A transductive member always takes part: it costs no more time, and the metric needs it.
        is_transductive = np.array([member.is_transductive for member in fitted])
        weights = np.where(is_transductive | (weights >= MIN_WEIGHT), weights, 0)
        weights /= weights.sum()
        self.members = [(m, w) for m, w in zip(fitted, weights.tolist(), strict=True) if w]
        told = (member.importances_ for member in fitted if member.importances_ is not None)
        self.importances = next(told, np.ones(0))

        transductive = np.zeros((index.sample.shape[0], labels.n_outputs))
        inductive = np.zeros((len(index.nodes), labels.n_outputs))
        for member, weight in self.members:
            total = transductive if member.is_transductive else inductive
            total += weight * member.node_scores(index)
        on_sample = inductive[: len(transductive)] + transductive
        self.gain = 1 / size_of(on_sample)
        self.transductive, self.inductive = self.gain * transductive, self.gain * inductive
        self.on_sample = self.gain * on_sample
        self.held_out = self.gain * np.tensordot(weights, held_out, 1)

    @property
    def weights_by_name(self) -> dict[str, float]:
        """The weight of every kernel and member, heaviest first."""
        weights = {
            name: weight * share
            for member, weight in self.members
            for name, share in member.shares_by_name().items()
        }
        return dict(sorted(weights.items(), key=lambda item: -item[1]))

    @property
    def view_weight(self) -> float:
        """The weight of the members that rest on views."""
        return sum(weight for member, weight in self.members if member.candidates_)

    @property
    def column_weight(self) -> float:
        """The weight of the members that single out columns."""
        return sum(weight for member, weight in self.members if member.picks_columns)

    @property
    def wide_weight(self) -> float:
        """The weight of the members that see more of a row than any view does."""
        return sum(weight for member, weight in self.members if member.is_wide)

    @property
    def graph_weight(self) -> float:
        """The part of `view_weight` that goes to kernels on graphs."""
        return self.view_weight * sum(share for _, share in self.graphs)

    @property
    def candidates(self) -> list[tuple[Candidate, float]]:
        """The kernels on views, and their shares of `view_weight`."""
        return [
            (candidate, share * (weight / self.view_weight))
            for member, weight in self.members
            for candidate, share in member.candidates_
        ]

    @property
    def graphs(self) -> list[tuple[NeighborGraph, float]]:
        """The graphs of those kernels, and their shares."""
        return [(c.spectral.graph_, s) for c, s in self.candidates if isinstance(c, GraphCandidate)]

    @property
    def views(self) -> dict[str, float]:
        """The names of their views, and the share of each."""
        shares: dict[str, float] = defaultdict(float)
        for candidate, share in self.candidates:
            shares[candidate.view_name] += share
        return shares

    @property
    def is_clustered(self) -> bool:
        """Whether those kernels mostly take the parts of a graph for the classes."""
        return sum(s for c, s in self.candidates if isinstance(c, ClusterCandidate)) > 0.5


def _fit_members(members: Sequence[Member], labels: LabeledSet) -> list[Member]:
    """Fitted copies of the members that suit the labels."""
    copies = [copy(member) for member in members if member.suits(labels)]
    for member in copies:
        if member.is_threaded:
            member.fit(labels)
    side_by_side = [member for member in copies if not member.is_threaded]
    list(thread_map(lambda member: member.fit(labels), side_by_side))
    return copies


def stacking_weights(held_out: Sequence[Array], targets: Array, odds: Sequence[float]) -> Array:
    """The posterior mean weights of a mean of the members' scores.

    The prior is a Dirichlet around `odds`, and flat if they are equal. The likelihood is that of a
    regression of `targets` on the mean `held_out` scores, so that a weighting costs only a small
    quadratic form.
    """
    prior = np.array(odds) / np.mean(odds)
    draws = dirichlet_draws(np.tile(prior, (N_DRAWS, 1)), np.random.default_rng(0))
    scores = np.array([member.ravel() for member in held_out])
    agreement = (draws @ (scores @ targets.ravel())).clip(0)
    sizes = np.sum(draws @ (scores @ scores.T) * draws, axis=1) * np.vdot(targets, targets)
    explained = np.minimum(agreement**2 / (sizes + 1e-300), 1 - 1e-6)
    return softmax(-len(targets) / 2 * np.log1p(-explained)) @ draws


def dirichlet_draws(concentrations: Array, random: np.random.Generator) -> Array:
    """One for each row. Unlike NumPy's, they hardly change if the concentrations hardly do."""
    draws = gammaincinv(concentrations, random.random(concentrations.shape)) + 1e-9
    return draws / draws.sum(axis=1, keepdims=True)


def size_of(scores: Array) -> float:
    """The root mean squared norm of the rows."""
    return float(np.sqrt(np.vdot(scores, scores) / max(len(scores), 1))) or 1.0
