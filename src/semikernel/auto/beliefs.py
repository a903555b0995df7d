"""From class scores to probabilities that respect the labels and the class shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from semikernel.auto.shares import share_offsets
from semikernel.core.labels import UNLABELED, one_hot
from semikernel.core.types import Array
from semikernel.graph.affinity import NeighborGraph

#: The slope from scores to logits while labels spread.
SHARPNESS = 6
N_ROUNDS, N_STEPS = 4, 3
#: The part that the starting scores keep in each round of spreading.
MEMORY = 0.3


def unit(scores: Array) -> Array:
    """Scores centered in each row, with a mean squared norm of 1, so that they can be mixed."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    return scores / (np.sqrt(np.vdot(scores, scores) / len(scores)) or 1)


@dataclass
class Beliefs:
    """The labels' `codes`, and the class `shares` with how firmly they are held."""

    codes: Array
    shares: Array
    firmness: float

    def logits(self, scores: Array, slope: float) -> Array:
        logits = slope * unit(scores) + np.log(self.shares)
        return logits + share_offsets(logits, self.shares, self.firmness)

    def probabilities(self, scores: Array) -> Array:
        """For the first len(scores) rows; a labeled row is certain."""
        probabilities = softmax(self.logits(scores, SHARPNESS).astype(np.float32), axis=1)
        labeled = np.flatnonzero(self.codes[: len(scores)] != UNLABELED)
        probabilities[labeled] = one_hot(self.codes[labeled], len(self.shares))
        return probabilities

    def spread(self, scores: Array, graphs: Sequence[tuple[NeighborGraph, float]]) -> Array:
        """Sharpen and diffuse in turn, which moves class borders to where few edges cross."""
        start = scores = unit(scores)
        for _ in range(N_ROUNDS):
            probabilities = self.probabilities(scores)
            diffused = sum(w * graph.diffuse(probabilities, N_STEPS) for graph, w in graphs)
            scores = (1 - MEMORY) * unit(np.asarray(diffused)) + MEMORY * start
        return scores
