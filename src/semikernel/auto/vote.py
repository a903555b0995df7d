"""Kernels on views of the rows vote, each by how well it explains the labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import softmax

from semikernel.auto.candidates import Candidate, ClusterCandidate, GraphCandidate
from semikernel.auto.regression import GaussianProcess, fit_on_landmarks
from semikernel.auto.supervision import Supervision
from semikernel.core.blocks import map_blocks
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: The evidence is flattened by this power, since a mix errs less than its best-looking member.
TEMPERING = 0.7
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

    def try_on_anchors(candidate: Candidate) -> tuple[Rows, GaussianProcess]:
        anchors = candidate.embed(labeled[candidate.view_name][: labels.n_anchors])
        return anchors, GaussianProcess(candidate.kernel, anchors, labels)

    def scores(candidate: Candidate, anchors: Rows, fit: GaussianProcess) -> Array:
        kernel = candidate.kernel
        if len(labels) > labels.n_anchors:
            rows = candidate.embed(labeled[candidate.view_name])
            coefficients = fit_on_landmarks(kernel, rows, anchors, labels, fit.noise)
        else:
            coefficients = fit.solution.coefficients
        return map_blocks(
            kernel.expansion(anchors, coefficients), candidate.rows, width=labels.n_anchors
        )

    tried = list(thread_map(try_on_anchors, candidates))
    evidence = np.array([fit.log_evidence for _, fit in tried])
    weights = softmax(np.log([candidate.prior for candidate in candidates]) + TEMPERING * evidence)
    chosen = np.flatnonzero(weights >= MIN_WEIGHT * weights.max()).tolist()
    weights /= weights[chosen].sum()
    return Vote(
        scores=reduce(np.add, (weights[c] * scores(candidates[c], *tried[c]) for c in chosen)),
        held_out=reduce(np.add, (weights[c] * tried[c][1].solution.held_out for c in chosen)),
        weights=[(candidates[c], float(weights[c])) for c in chosen],
    )
