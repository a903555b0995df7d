"""How likely a row is to be of a class, given its place in a ranking.

The hit rate is an unknown falling curve over the ranking. Many such curves are weighed by how well
they explain the labels, each label at the place that its row got from a model that did not see it.
What a label says depends on how its row was chosen:

- An audit row is a trial of the hit rate at its place.
- So is a row that was suggested or searched for, but with better odds: something picked it out.
- A given member says only where in the ranking members lie: the curve's shape, not its height.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, expit, logit, ndtr, ndtri, softmax

from semikernel.core.types import Array

N_BINS, N_SHAPES, N_HEIGHTS, N_DRAWS = 40, 300, 48, 1000
#: With many labels few curves would carry all the weight, and claim too much.
MIN_CURVES = 40
#: The prior of the class's share falls by a factor of e for each `RARE_SHARE`, up to `MAX_SHARE`.
RARE_SHARE, MAX_SHARE = 0.2, 0.9
#: Given labels may be a random sample if at most this share of them is of the class, and are
#: taken to be one with this probability until they say otherwise.
MAX_RANDOM_SHARE, RANDOM_PRIOR = 0.2, 0.8
# The rest are tuned for coverage, on the development sets of benchmarks/finding.py.
#: The log odds fall by about `SLOPE` for each standard deviation of a normal score. Its log has a
#: standard deviation of `SLOPE_SPREAD`, and drifts by `BEND` from the top to the bottom.
SLOPE, SLOPE_SPREAD, BEND = 1.4, 1.1, 1.5
#: Sought rows have higher log odds than unlabeled rows at their place, which were passed over:
#: by `EDGE`·log(1 + sought rows / `EDGE_ROWS`), give or take `EDGE_SPREAD`.
EDGE, EDGE_ROWS, EDGE_SPREAD = 0.33, 20, 0.55
#: What a sought row counts for. Each round chose the next, so they are not independent trials.
SOUGHT_WEIGHT = 0.5
#: What a given row counts for. Each one's place depends on the others.
GIVEN_WEIGHT = 0.55
#: So many sought rows halve that: they were found near the given members, and flatter their places.
GIVEN_HALF_LIFE = 300


@dataclass(frozen=True)
class Evidence:
    """Labeled rows: whether each is of the class, and its place, from 0 (top) to 1."""

    is_member: Array
    places: Array

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array | slice) -> "Evidence":
        return Evidence(self.is_member[rows], self.places[rows])

    def counts(self, edges: Array) -> tuple[Array, Array]:
        """The members and the others in each bin."""
        bins = bin_numbers(edges, self.places)
        members = np.bincount(bins, self.is_member, N_BINS)
        return members, np.bincount(bins, minlength=N_BINS) - members

    @property
    def may_be_random(self) -> bool:
        return 0 < self.is_member.sum() <= MAX_RANDOM_SHARE * len(self)


def bin_edges(n: int) -> Array:
    """Places that cut a ranking of n rows into bins, narrow ones at the top."""
    scores = np.linspace(ndtri(min(1 / n, 0.01)), 1.5, N_BINS - 1)
    return np.concatenate([[0], ndtr(scores), [1]])


def bin_numbers(edges: Array, places: Array) -> Array:
    return np.searchsorted(edges[1:-1], places, side="right")


def draw_hit_rates(
    n: int,
    given: Evidence,
    sought: Evidence,
    audit: Evidence,
    share: float | None,
    seed: int,
    is_rare: bool = True,
) -> Array:
    """Curves from the posterior, of shape (`N_DRAWS`, `N_BINS`), for a ranking of n rows.

    `share` is the class's share of those rows, if it is known. `is_rare` expects it to be small.
    """
    edges, random = bin_edges(n), np.random.default_rng(seed)
    rates = _curves(edges, n, share, random)
    shares = rates @ np.diff(edges)
    fit = _log_likelihood(rates, *audit.counts(edges))

    # Given labels are explained given their classes, unless they may be a random sample.
    n_members, n_others = given.is_member.sum(), np.sum(~given.is_member)
    at_random = n_members * np.log(shares) + n_others * np.log1p(-shares)
    weight = GIVEN_WEIGHT / (1 + len(sought) / GIVEN_HALF_LIFE)
    fit += weight * (_log_likelihood(rates, *given.counts(edges)) - at_random)
    if given.may_be_random:
        by_class = betaln(n_members + 1, n_others + 1)  # any share of members is as likely
        fit += np.logaddexp(at_random + logit(RANDOM_PRIOR), by_class)

    edge = random.normal(EDGE * np.log1p(len(sought) / EDGE_ROWS), EDGE_SPREAD, (len(rates), 1))
    odds = np.exp(edge) * rates / (1 - rates)
    fit += SOUGHT_WEIGHT * _log_likelihood(odds / (1 + odds), *sought.counts(edges))

    # The class is probably rare, and seldom are most of its members known at the start.
    prior = -shares * is_rare / RARE_SHARE - np.log1p(n_members / (n * shares))
    while (weights := softmax(prior + fit)) @ weights > 1 / MIN_CURVES:
        fit, prior = 0.8 * fit, 0.8 * prior
    return rates[random.choice(len(rates), N_DRAWS, p=weights)]


def _log_likelihood(rates: Array, hits: Array, misses: Array) -> Array:
    return np.log(rates) @ hits + np.log1p(-rates) @ misses


def _curves(edges: Array, n: int, share: float | None, random: np.random.Generator) -> Array:
    """Falling curves from the prior, under which the class's share is uniform in log odds."""
    widths, scores = np.diff(edges), ndtri((edges[1:] + edges[:-1]) / 2)
    drift = BEND * random.standard_normal((N_SHAPES, N_BINS)).cumsum(axis=1) / N_BINS**0.5
    drift += SLOPE_SPREAD * random.standard_normal((N_SHAPES, 1)) - drift.mean(1, keepdims=True)
    falls = np.cumsum(SLOPE * np.exp(drift) * np.diff(scores, prepend=scores[0]), axis=1)
    # Some members look like any other row, and some other rows like members.
    hidden = 10 ** random.uniform(-2.5, -0.3, (N_SHAPES, 1, 1))
    ceilings = 1 - 10 ** random.uniform(-2.5, -0.5, (N_SHAPES, 1, 1))

    def rates_at(tops: Array) -> Array:
        plain = expit(tops[:, :, None] - falls[:, None, :])
        return ceilings * ((1 - hidden) * plain + hidden * (plain @ widths)[:, :, None])

    if share is None:
        steps = (np.arange(N_HEIGHTS) + random.random((N_SHAPES, 1))) / N_HEIGHTS
        wanted = logit(0.2 / n) + steps * (logit(MAX_SHARE) - logit(0.2 / n))
    else:
        wanted = np.full((N_SHAPES, 1), logit(share))
    # For each shape, the log odds at the top that give those shares, by interpolation.
    tops = np.hstack([np.tile(np.linspace(-np.log(10 * n), 0, 8), (N_SHAPES, 1)), falls + 1])
    reached = logit(rates_at(tops) @ widths)
    tops = np.array([np.interp(*row) for row in zip(wanted, reached, tops, strict=True)])
    return rates_at(tops).reshape(-1, N_BINS).clip(1e-9, 1 - 1e-9)
