"""Bayesian model averaging over Gaussian processes on views of the rows."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import softmax

from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import (
    Candidate,
    GraphCandidate,
    cluster_candidates,
    cluster_odds,
)
from semikernel.auto.labeled_set import LabeledSet
from semikernel.auto.members.base import Member
from semikernel.auto.members.gaussian_process import GaussianProcess
from semikernel.core.blocks import map_blocks
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: A candidate with less than this share of the best one's weight is not worth its time.
MIN_WEIGHT = 0.04


class ModelAverage(Member):
    """The mean of a Gaussian process on each of the `candidates`, weighted by its evidence.

    Each of the `graphs` that falls into one part for each class adds a kernel of those parts.

    Attributes
    ----------
    scores_ : ndarray
        The scores of the rows on which the candidates were fitted.
    clusters_ : list of ClusterCandidate
        The kernels that the graphs added.
    inducing_ : dict
        The coordinates of the inducing points, by the name of each view.
    """

    name = "kernels on views"
    is_threaded = True
    is_transductive = True

    def __init__(self, candidates: Sequence[Candidate], graphs: Sequence[GraphCandidate]) -> None:
        self.candidates = candidates
        self.graphs = graphs

    def fit(self, labels: LabeledSet) -> Self:
        views = {candidate.view_name: candidate.view for candidate in self.candidates}
        coordinates = {name: view(labels.rows.matrix) for name, view in views.items()}
        self.inducing_ = {name: rows[: labels.n_inducing] for name, rows in coordinates.items()}
        self.clusters_ = cluster_candidates(self.graphs, self.inducing_, labels.inducing_strata)
        candidates = [*self.candidates, *self.clusters_]

        def try_out(candidate: Candidate) -> tuple[Rows, GaussianProcess]:
            inducing = candidate.embed(self.inducing_[candidate.view_name])
            return inducing, GaussianProcess(candidate.kernel, inducing, labels)

        tried = list(thread_map(try_out, candidates))
        shares = _posterior(candidates, [process.log_evidence for _, process in tried])

        # Only the candidates that count are fitted to all labels.
        self.scores_ = self.held_out_ = np.zeros(())
        for number, share in shares.items():
            candidate, (inducing, process) = candidates[number], tried[number]
            has_more = len(labels) > labels.n_inducing
            embedded = candidate.embed(coordinates[candidate.view_name]) if has_more else inducing
            coefficients, held_out = process.fit(embedded)
            expansion = candidate.kernel.expansion(inducing, coefficients)
            scores = map_blocks(expansion, candidate.rows, width=labels.n_inducing)
            self.scores_ = self.scores_ + share * scores
            self.held_out_ = self.held_out_ + share * held_out
        self.candidates_ = [(candidates[number], share) for number, share in shares.items()]
        self.odds = cluster_odds(self.candidates_)
        return self

    def node_scores(self, index: RowIndex) -> Array:
        return self.scores_

    def shares_by_name(self) -> dict[str, float]:
        return {f"{c.name} on {c.view_name}": share for c, share in self.candidates_}


def _posterior(candidates: Sequence[Candidate], log_evidence: list[float]) -> dict[int, float]:
    """The posterior weight of each candidate that counts, by its place among them."""
    weights = softmax(np.log([candidate.prior for candidate in candidates]) + log_evidence)
    chosen = np.flatnonzero(weights >= MIN_WEIGHT * weights.max())
    shares = weights[chosen] / weights[chosen].sum()
    return dict(zip(chosen.tolist(), shares.tolist(), strict=True))
