"""The first stage: kernels and trees vote, each by how well it explains the labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from semikernel.auto.beliefs import unit
from semikernel.auto.candidates import CLUSTERS, GraphCandidate, cluster_candidates
from semikernel.auto.forest import tree_vote
from semikernel.auto.regression import centered_targets, kernel_vote
from semikernel.auto.survey import Survey
from semikernel.auto.views import OWN_SCALE, View, principal_view
from semikernel.core.labels import UNLABELED
from semikernel.core.types import Array
from semikernel.graph.affinity import NeighborGraph

#: The prior odds of the trees. Distances mean less where columns have different units.
ONE_UNIT_ODDS, MIXED_UNITS_ODDS = 0.4, 3
LEAD_TEMPERING = 0.25
#: A view with less weight than this stays out of the learned metric.
MIN_VIEW_WEIGHT = 0.03
MAX_IMPORTANT_COLUMNS = 50


@dataclass
class FirstStage:
    """The vote on the sample and on the anchors held out, and the weight of all that took part."""

    scores: Array
    held_out: Array
    weights: dict[str, float]
    views: list[tuple[View, Array, float]]
    graphs: list[tuple[NeighborGraph, float]]
    is_clustered: bool

    @property
    def graph_weight(self) -> float:
        return sum(weight for _, weight in self.graphs)


def first_stage(survey: Survey, codes: Array, anchors: Array, n_classes: int) -> FirstStage:
    codes = codes[: survey.sample.shape[0]]
    candidates = survey.candidates + cluster_candidates(survey.graphs, codes, anchors)
    vote = kernel_vote(candidates, codes, anchors, n_classes)
    scores, held_out, trees, views = unit(vote.scores), unit(vote.held_out), 0.0, []
    if scale := survey.standardized:
        labeled = np.flatnonzero(codes != UNLABELED)
        votes, votes_held_out, importances = tree_vote(
            scale(survey.sample), codes, labeled, n_classes, survey.seed
        )
        votes_held_out = unit(votes_held_out[: len(anchors)])
        targets = centered_targets(codes[anchors], n_classes)
        lead = _log_fitness(votes_held_out, targets) - _log_fitness(held_out, targets)
        kernel_odds = sum(w * (c.prior if c.name == CLUSTERS else 1) for c, w in vote.weights)
        odds = ONE_UNIT_ODDS if OWN_SCALE in survey.views else MIXED_UNITS_ODDS
        trees = float(expit(LEAD_TEMPERING * lead + np.log(odds / kernel_odds)))
        scores = (1 - trees) * scores + trees * unit(votes)
        held_out = (1 - trees) * held_out + trees * votes_held_out
        if trees > MIN_VIEW_WEIGHT:
            important = scale.weighted(importances, MAX_IMPORTANT_COLUMNS)
            view = principal_view(survey.sample, important)
            views.append((view, view(survey.sample), trees))
    members = [(candidate, weight * (1 - trees)) for candidate, weight in vote.weights]
    by_view = {name: sum(w for c, w in members if c.view == name) for name in survey.views}
    floor = min(MIN_VIEW_WEIGHT, max(trees, *by_view.values()))
    views += [(survey.views[n], survey.rows[n], w) for n, w in by_view.items() if w >= floor]
    weights = {f"{c.name} on {c.view}": weight for c, weight in members} | {"trees": trees}
    graphs = [(c.spectral.graph_, weight) for c, weight in members if isinstance(c, GraphCandidate)]
    is_clustered = sum(weight for c, weight in members if c.name == CLUSTERS) > 0.5
    return FirstStage(scores, held_out, weights, views, graphs, is_clustered)


def _log_fitness(held_out: Array, targets: Array) -> float:
    """The log likelihood of the targets, given held-out scores of unit size and a fitted slope."""
    explained = (
        max(float(np.vdot(held_out, targets)), 0) ** 2 / len(targets) / np.vdot(targets, targets)
    )
    return float(-len(targets) / 2 * np.log(1 - 0.98 * explained))
