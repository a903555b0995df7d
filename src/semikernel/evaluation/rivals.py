"""How another model would fare on the unlabeled rows, beside one whose figures are known.

The two differ only where they disagree. Held-out labels show who is right how often there, and
the unlabeled rows show how often, and between which classes, they disagree.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from semikernel.core.types import Array
from semikernel.evaluation.folds import MIN_TARGET_ROWS
from semikernel.evaluation.held_out import Guesses
from semikernel.evaluation.population import Population
from semikernel.evaluation.recalibration import N_DRAWS
from semikernel.evaluation.softmax_posterior import fit_softmax

#: Unlabeled rows on which a rival is compared with the model.
N_ASKED = 1_000
#: The prior's spread, in log odds, of how often each of the two is right where they disagree.
DISPUTE_SPREAD = 2.0
#: What each of the prior's disputes counts for.
PRIOR_WINS = 0.5
#: The spread of what the held-out disputes cannot show, in units of the model's own gap. Tuned.
DISPUTE_GAP = 1.5


class Answers(NamedTuple):
    """A rival's classes for some rows, which may repeat if it was fitted several times."""

    positions: Array
    predicted: Array


def rival_found(population: Population, tested: Answers, unlabeled: Answers) -> Array:
    """By draw and class: how many more of its members the rival finds than the model.

    `tested` has positions among the tested rows, and `unlabeled` among the task's unlabeled ones.
    """
    held_out, evidence = population.held_out, population.evidence
    is_scored = held_out.is_scored[tested.positions]
    places = np.cumsum(held_out.is_scored) - 1
    tested = Answers(places[tested.positions[is_scored]], tested.predicted[is_scored])
    has_target = len(held_out.target) >= MIN_TARGET_ROWS
    guesses, asked = (held_out.unlabeled, unlabeled) if has_target else (evidence.guesses, tested)
    rows, pairs = _disputes(guesses, asked)
    if not len(rows):
        return np.zeros(population.found.shape)
    chances = population.recalibration.probabilities(guesses[rows])
    sides = np.take_along_axis(chances, pairs, axis=1)
    tilts = np.exp(_tilts(population, tested, sides.mean(axis=0)))

    factors = np.exp(population.recalibration.share_shifts).T
    ours, theirs = (sides[:, [side]] * factors[pairs[:, side]] for side in (0, 1))
    neither = (chances @ factors - ours - theirs).clip(0)
    ours, theirs = ours * tilts[:, 0], theirs * tilts[:, 1]
    luck = population.random.random(neither.shape) * (ours + theirs + neither)

    def count(side: int, is_right: Array) -> Array:
        entries = np.ones(len(rows)), (pairs[:, side], np.arange(len(rows)))
        return (sp.csr_array(entries, shape=(len(factors), len(rows))) @ is_right).T

    gains = count(1, luck >= ours + neither) - count(0, luck < ours)
    return gains * population.members[0].sum() / len(asked.positions)


def _tilts(population: Population, tested: Answers, usual: Array) -> Array:
    """Draws of what to add to the log odds of our class and of theirs, where they differ.

    The model's probabilities always side with it. So the prior adds two disputes with the `usual`
    probabilities, one won by each.
    """
    evidence, recalibration = population.evidence, population.recalibration
    rows, pairs = _disputes(evidence.guesses, tested)
    chances = recalibration.probabilities(evidence.guesses[rows], evidence.selection[rows])
    sides = np.vstack([np.take_along_axis(chances, pairs, axis=1), usual, usual])
    logits = np.log(np.column_stack([sides, 1 - sides.sum(axis=1)]).clip(1e-12))
    is_right = pairs == evidence.codes[rows, None]
    winners = np.append(np.where(is_right.any(axis=1), is_right.argmax(axis=1), 2), [0, 1])
    weights = evidence.weights[rows] / np.bincount(tested.positions)[rows]
    weights = np.append(weights, [PRIOR_WINS, PRIOR_WINS])
    design = sp.csr_array(np.tile(np.eye(3, 2), (len(logits), 1)))
    posterior = fit_softmax(logits, design, winners, weights, np.full(2, DISPUTE_SPREAD))
    normals, gaps = population.random.standard_normal((2, N_DRAWS, 2))
    return posterior.draws(normals) + DISPUTE_GAP * recalibration.gap * gaps


def _disputes(guesses: Guesses, answers: Answers) -> tuple[Array, Array]:
    """The rows on which two models disagree, and their two classes."""
    pairs = np.column_stack([guesses.predicted[answers.positions], answers.predicted])
    differs = pairs[:, 0] != pairs[:, 1]
    return answers.positions[differs], pairs[differs]
