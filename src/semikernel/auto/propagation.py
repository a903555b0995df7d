"""Spreading class scores over a graph, with respect for the labels and the class shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from semikernel.auto.shares import Shares
from semikernel.core.labels import UNLABELED, one_hot
from semikernel.core.types import Array
from semikernel.graph.affinity import NeighborGraph

#: The factor from scores of unit size to logits while labels spread.
SHARPNESS = 6
#: Rounds of sharpening, and steps of a random walk in each.
N_ROUNDS, N_STEPS = 4, 3


def size_of(scores: Array) -> float:
    """The root mean squared norm of the rows."""
    return float(np.sqrt(np.vdot(scores, scores) / max(len(scores), 1))) or 1.0


def unit(scores: Array) -> Array:
    """Scores centered in each row, with a mean squared norm of 1, so that they can be mixed."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    return scores / size_of(scores)


@dataclass
class Propagation:
    """Works on the first nodes of an index, whose labels are `codes`."""

    codes: Array
    shares: Shares

    def probabilities(self, scores: Array) -> Array:
        """Sharp probabilities that follow the class shares; a labeled row is certain."""
        logits = (SHARPNESS * unit(scores)).astype(np.float32)
        logits += self.shares.offsets(logits).astype(np.float32)
        probabilities = softmax(logits, axis=1)
        labeled = np.flatnonzero(self.codes[: len(scores)] != UNLABELED)
        probabilities[labeled] = one_hot(self.codes[labeled], scores.shape[1])
        return probabilities

    def clamped(self, scores: Array) -> Array:
        """Scores of unit size, with each labeled row's own label in place of its scores."""
        scores, labeled = scores.copy(), np.flatnonzero(self.codes != UNLABELED)
        scores[labeled] = unit(one_hot(self.codes[labeled], scores.shape[1]))
        return scores

    def spread(self, scores: Array, graphs: Sequence[tuple[NeighborGraph, float]]) -> Array:
        """Sharpen and diffuse in turn, which moves class borders to where few edges cross."""
        scores = unit(scores).astype(np.float32)
        for _ in range(N_ROUNDS):
            probabilities = self.probabilities(scores)
            diffused = sum(w * graph.diffuse(probabilities, N_STEPS) for graph, w in graphs)
            scores = unit(np.asarray(diffused, np.float32))
        return scores
