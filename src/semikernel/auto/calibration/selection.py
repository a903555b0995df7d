"""How the labeled rows were chosen, and what they then say about the others.

- At random: an audit, or labels that look like the other rows. They tell P(class | row) and the
  classes' shares.
- By class: about even counts, of rows that look like the others once they are weighted by class.
  They tell only where each class lies.
- By their columns: suggested rows, and given ones that are neither of the above. They tell
  P(class | row) where they lie.
- By a search, as their origin says. They are left out, since often only the hits get a label.

Only labels that were picked by class call for a correction, and a mistaken one does great harm. So
it takes positive evidence, and Bayes' rule then weighs it against none.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc, expit, gammaln, softmax

from semikernel.auto.calibration.posterior import (
    NormalPrior,
    fit_posterior,
    implied_shares,
    logits_of,
)
from semikernel.core.labels import Origin
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array, Matrix
from semikernel.kernels import RBF

#: The chance that labels drawn at random, or picked by class, are taken to be chosen by columns.
FALSE_ALARM = 1e-3
#: The prior chances that someone picks exactly as many rows of each class, or about as many.
EXACTLY_EVEN, ABOUT_EVEN = 0.25, 0.1
#: "About as many" is a Dirichlet of this concentration: the counts differ by about a third.
EVENNESS = 10
#: The prior's standard deviations of each class's offset, and of a slope whose prior mean is 1.
OFFSET_SPREAD, SLOPE_SPREAD = 1.5, 0.35
#: The share of a class that people search for, until labels tell better.
RARE_SHARE = 0.1
#: Members that led to a queue lie 1 to 12 standard errors out in its direction; other rows about 0.
TOGETHER = 1
#: So many labels of other classes tell what the rest is like; and from so many labels on, the test
#: of overlap tells members of a class from a sample.
MIN_OTHERS, MIN_SAMPLE = 10, 30
#: What refits alone can add to the confidence of held-out rows, in standard deviations, and where
#: those are about 0.
EASIER, MIN_EASIER = 0.2, 0.01
#: Rows on each side of a test, and rows that stand for all. More take longer, and tell little more.
N_COMPARED, N_POPULATION = 500, 1000
#: Of more classes, some have too few rows among those to show how much more often they were picked.
MAX_PICKED_CLASSES = N_POPULATION // 10


class OverlapTest:
    """Two-sample tests of labeled against unlabeled rows, by their maximum mean discrepancy.

    Both are given as points between which distances mean something (Gretton et al. 2012). Of
    labeled rows that came together, and share a number in `units`, only one counts.
    """

    def __init__(self, labeled: Matrix, unlabeled: Matrix, units: Array | None = None) -> None:
        units = np.arange(labeled.shape[0]) if units is None else units
        self._used = sample_rows(np.unique(units, return_index=True)[1], N_COMPARED, 0)
        self._points = labeled[self._used], unlabeled[:N_COMPARED]

    def is_alike(self, weights: Array) -> bool:
        """Whether the labeled rows, so weighted, could be a sample of the unlabeled ones."""
        contrast = self._contrast(weights)
        if contrast is None:
            return True
        gram, variance = self._gram, self._gram.diagonal().mean()
        # Satterthwaite's χ² for the sum of squares, whose terms have the variances of the spectrum.
        squares = (np.vdot(gram, gram) - gram.diagonal() @ gram.diagonal()) / gram.size
        freedom = variance**2 / squares
        ratio = contrast @ gram @ contrast / (contrast @ contrast) / variance
        return bool(chdtrc(freedom, freedom * ratio) > FALSE_ALARM)

    def lie_together(self, first: Array, second: Array) -> bool:
        """Whether the `first` labeled rows differ from the unlabeled ones as the `second` do."""
        own, other = self._contrast(first), self._contrast(second)
        if own is None or other is None:
            return False
        likeness = self._gram @ other
        noise = likeness[len(self._used) :].std() * np.linalg.norm(own)
        return bool(own @ likeness > TOGETHER * noise)

    def _contrast(self, weights: Array) -> Array | None:
        weights, n_unlabeled = weights[self._used], self._points[1].shape[0]
        if not (weights.any() and n_unlabeled and self._gram.diagonal().mean() > 1e-6):
            return None
        return np.append(weights / weights.sum(), np.full(n_unlabeled, -1 / n_unlabeled))

    @cached_property
    def _gram(self) -> Array:
        points = (sp.vstack if sp.issparse(self._points[0]) else np.vstack)(self._points)
        gram = RBF().fit(points)(points, points)
        gram -= gram.mean(axis=0)
        return gram - gram.mean(axis=1, keepdims=True)


class ScoredLabels(NamedTuple):
    """Labeled rows, with scores of shape (rows, Q, slopes) from fits without their labels.

    A label that cannot be held out has scores of 0.
    """

    scores: Array
    codes: Array
    origins: Array


@dataclass(frozen=True)
class Selection:
    """Draws of P(class | row) and of the shares, over all that is in doubt.

    Attributes
    ----------
    parameters, shares : ndarray
        For each draw, the offsets and slopes of `posterior`; and the classes' shares.
    is_by_class : ndarray of shape (draws,)
        Whether the given labels were picked by class.
    is_by_columns : bool
        Whether they were chosen by their columns instead, in a way that is not on record.
    is_queue : bool
        Whether they are mostly known members of a class, by which the searched rows were found.
    """

    parameters: Array
    shares: Array
    is_by_class: Array
    is_by_columns: bool = False
    is_queue: bool = False


def infer_selection(
    labels: ScoredLabels,
    population: Array,
    overlap: OverlapTest,
    seed: int,
    prior: NormalPrior | None = None,
    is_search: bool = False,
    n_draws: int = 100,
) -> Selection:
    """`population` has the scores of a uniform sample of the rows. Scores hold no class prior.

    Parameters
    ----------
    prior
        By default the offsets give the labels' own shares, and the scores are about logits.
    is_search
        Whether one class is being looked for. Its known members were then likely picked, however
        many they are, and the search's misses have labels too.
    """
    n_classes, random = population.shape[1], np.random.default_rng(seed)
    is_given, is_searched = labels.origins == Origin.GIVEN, labels.origins == Origin.SEARCHED
    weights = 1.0 * (~is_searched | is_searched.all() | is_search)
    if prior is None:
        offsets = np.log(np.bincount(labels.codes, weights, n_classes) + 0.5)
        prior = NormalPrior(
            np.append(offsets, 1), np.append([OFFSET_SPREAD] * n_classes, SLOPE_SPREAD)
        )
    if not is_search and (shares := _queue_shares(labels, overlap)) is not None:
        return Selection(prior.mean[None], shares[None], np.zeros(1, bool), is_queue=True)

    def fit(is_picked: Array) -> tuple[float, Array, Array]:
        posterior = fit_posterior(
            labels.scores, labels.codes, weights, is_picked, population, prior
        )
        draws = posterior.draws(n_draws, random)
        return posterior.log_evidence, draws, implied_shares(population, draws)

    evidence, draws, shares = fit(np.zeros_like(is_given))
    given = np.bincount(labels.codes[is_given], minlength=n_classes)
    n_picked, may_be_picked = 0, False
    if given.any() and (log_odds := _log_odds_of_picking(given, is_search)) > -np.inf:
        picked_evidence, picked_draws, picked_shares = fit(is_given)
        by_share = is_given * (picked_shares.mean(axis=0) / given.clip(1))[labels.codes]
        if may_be_picked := not given.all() or overlap.is_alike(by_share):
            n_picked = round(n_draws * expit(log_odds + picked_evidence - evidence))
            draws[:n_picked], shares[:n_picked] = picked_draws[:n_picked], picked_shares[:n_picked]
    own, others = (
        softmax(logits_of(scores, draws.mean(axis=0)), axis=1).max(axis=1)
        for scores in (labels.scores[is_given & labels.scores.any(axis=(1, 2))], population)
    )
    is_typical = (may_be_picked or overlap.is_alike(is_given)) and not _are_easier(own, others)
    return Selection(draws, shares, np.arange(n_draws) < n_picked, not is_typical)


def _queue_shares(labels: ScoredLabels, overlap: OverlapTest) -> Array | None:
    """A guess, if the labels are a class's known members and its queue, which tell no shares."""
    is_given, is_searched = labels.origins == Origin.GIVEN, labels.origins == Origin.SEARCHED
    if not (is_given.any() and is_searched.any()):
        return None
    sought = np.bincount(labels.codes[is_given]).argmax()
    is_member, n = is_given & (labels.codes == sought), np.sum(~is_searched)
    if n - is_member.sum() >= min(n / 2, MIN_OTHERS):
        return None
    if not overlap.lie_together(is_member, is_searched):
        return None
    # If a class is that common, a search for it hits more often still.
    is_credible = np.mean(labels.codes[is_searched] == sought) >= is_member.sum() / n
    if (is_credible or n >= MIN_SAMPLE) and overlap.is_alike(~is_searched):
        return None
    shares = np.full(n_classes := labels.scores.shape[1], (1 - RARE_SHARE) / (n_classes - 1))
    shares[sought] = RARE_SHARE
    return shares


def _are_easier(own: Array, others: Array) -> bool:
    """Whether the model is clearly surer of labeled rows than of others, as of a keyword's."""
    if not len(own):
        return False
    gap = own.mean() - others.mean()
    return bool(gap > max(others.std() * (EASIER + 3 / len(own) ** 0.5), MIN_EASIER))


def _log_odds_of_picking(counts: Array, is_search: bool) -> float:
    """The prior odds of picking by class, times the chance that it gives labels in this order."""
    about, anyhow = (log_dirichlet_multinomial(counts, each) for each in (EVENNESS, 1))
    if is_search:
        return float(anyhow)
    if about < anyhow or not counts.all() or len(counts) > MAX_PICKED_CLASSES:
        return -np.inf
    chance = np.log(ABOUT_EVEN) + about
    if counts.min() == counts.max():
        exactly = gammaln(counts + 1).sum() - gammaln(counts.sum() + 1)
        chance = np.logaddexp(chance, np.log(EXACTLY_EVEN) + exactly)
    return chance - np.log(1 - EXACTLY_EVEN - ABOUT_EVEN)


def log_dirichlet_multinomial(counts: Array, concentration: float) -> Array:
    """The log chance of a sequence with these `counts`, under a Dirichlet prior on the shares."""
    total = concentration * counts.shape[-1]
    each = np.sum(gammaln(counts + concentration) - gammaln(concentration), axis=-1)
    return each + gammaln(total) - gammaln(total + counts.sum(axis=-1))
