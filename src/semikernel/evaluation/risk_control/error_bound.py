"""An exact bound on the errors among the surest rows, for every depth at once.

Rank N rows without sight of the audit, and number the wrong ones from the top. An audit of n
uniform rows finds X(r) of the first r, which is hypergeometric whatever the ranking. Choose
`positions` r(k) such that, but for a chance of `risk`, X(r(k)) > k for all k together. Then any
depth in which the audit found k errors holds fewer than r(k).

Nothing here depends on the error that a user will bear, so that may be chosen after looking.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betainccinv
from scipy.stats import binom

from semikernel.core.types import Array

#: An audit of the usual size passes with fewer errors than this, so those counts get more of the
#: risk than the others, by this factor. Large counts lose little by it.
FEW_ERRORS, FAVOR = 5, 10
#: Counts that get a bound of their own lie this factor apart, and end here, to keep it quick.
SPACING, MAX_FOUND = 1.05, 2000
_BISECTIONS = 12


@lru_cache(maxsize=256)
def error_bounds(n_rows: int, n_audited: int, risk: float) -> Array:
    """The most errors that a depth can hold, by the number 0, 1, ... n_audited found in it."""
    n_others, found = n_rows - n_audited, np.arange(n_audited + 1)
    spaced = SPACING ** np.arange(np.log(min(n_audited, MAX_FOUND)) / np.log(SPACING))
    counts = np.union1d(0, spaced.astype(int))
    weights = np.where(counts < FEW_ERRORS, 1, 1 / FAVOR)
    # The share of the other rows that precede an audit row is beta-binomial. Match its variance.
    scale = max(n_others - 1, 1) / (n_rows + 1)

    def positions_at(tail: float) -> Array:
        """Where each test alone has a risk of about `tail` times its weight."""
        shares = betainccinv(scale * (counts + 1), scale * (n_audited - counts), tail * weights)
        return counts + np.rint(n_others * shares).astype(int) + 1

    low, high, positions = np.log(risk) - 10, np.log(risk), counts + n_others + 1
    for _ in range(_BISECTIONS):
        trial = positions_at(np.exp(middle := (low + high) / 2))
        if chance_of_missing(counts, trial, n_rows, n_audited) <= risk:
            low, positions = middle, trial
        else:
            high = middle
    # A count takes the bound of the next one that has its own. At worst, all other rows are wrong.
    bounds = np.append(positions - 1, n_rows)[counts.searchsorted(found)]
    return np.minimum(bounds, found + n_others)


def chance_of_missing(counts: Array, positions: Array, n_rows: int, n_audited: int) -> float:
    """The chance that, for some i, the audit holds at most counts[i] of the first positions[i].

    An audit is a toss of a coin for each row, given their total. So the distribution of X(r) over
    the audits that have passed so far is carried from each position to the next by a convolution.
    """
    found, rate = np.arange(counts.max(initial=0) + 1), n_audited / n_rows
    steps = binom.pmf(found, np.diff(positions, prepend=0)[:, None], rate)
    rests = binom.pmf(n_audited - found, n_rows - positions[:, None], rate)
    passed, chance = (found == 0).astype(float), 0.0
    for count, step, rest in zip(counts, steps, rests, strict=True):
        passed = np.convolve(passed, step)[: len(found)]
        chance += passed[: count + 1] @ rest[: count + 1]
        passed[: count + 1] = 0
    return float(chance / binom.pmf(n_audited, n_rows, rate))
