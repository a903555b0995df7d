"""Kernels on views of the rows vote, each by how well it explains the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from semikernel.auto.candidates import Candidate, ClusterCandidate, GraphCandidate
from semikernel.auto.regression import GaussianProcess
from semikernel.auto.supervision import Supervision
from semikernel.core.blocks import map_blocks
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: A candidate with less than this share of the best one's weight is not worth its time.
MIN_WEIGHT = 0.04


@dataclass
class Vote:
    """Class scores for the candidates' rows, leave-one-out scores for the anchors, and weights."""

    scores: Array
    held_out: Array
    weights: list[tuple[Candidate, float]]

    @property
    def cluster_odds(self) -> float:
        """How much more the vote deserves trust for the clusters that it found; 1 without any."""
        return sum(w * (c.prior if isinstance(c, ClusterCandidate) else 1) for c, w in self.weights)

    @property
    def is_clustered(self) -> bool:
        return sum(w for c, w in self.weights if isinstance(c, ClusterCandidate)) > 0.5

    @property
    def graphs(self) -> list[tuple[GraphCandidate, float]]:
        return [(c, weight) for c, weight in self.weights if isinstance(c, GraphCandidate)]


def kernel_vote(
    candidates: Sequence[Candidate], labeled: dict[str, Array], labels: Supervision
) -> Vote:
    """Weigh the candidates on the anchors, and fit those that count to all labels.

    `labeled` has the coordinates of the labeled rows in each view.
    """

    def try_out(candidate: Candidate) -> tuple[Rows, GaussianProcess]:
        anchors = candidate.embed(labeled[candidate.view_name][: labels.n_anchors])
        return anchors, GaussianProcess(candidate.kernel, anchors, labels)

    def fit(candidate: Candidate, anchors: Rows, process: GaussianProcess) -> tuple[Array, Array]:
        has_more = len(labels) > labels.n_anchors
        rows = candidate.embed(labeled[candidate.view_name]) if has_more else anchors
        coefficients, held_out = process.fit(rows)
        expansion = candidate.kernel.expansion(anchors, coefficients)
        return map_blocks(expansion, candidate.rows, width=labels.n_anchors), held_out

    tried = list(thread_map(try_out, candidates))
    evidence = np.array([process.log_evidence for _, process in tried])
    weights = softmax(np.log([candidate.prior for candidate in candidates]) + evidence)
    chosen = np.flatnonzero(weights >= MIN_WEIGHT * weights.max()).tolist()
    weights /= weights[chosen].sum()
    scores = held_out = np.zeros(())
    for c in chosen:
        own_scores, own_held_out = fit(candidates[c], *tried[c])
        scores, held_out = scores + weights[c] * own_scores, held_out + weights[c] * own_held_out
    return Vote(scores, held_out, [(candidates[c], float(weights[c])) for c in chosen])
