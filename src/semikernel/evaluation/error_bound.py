"""An exact bound on the errors among the surest rows, for every depth at once.

Rank N rows without sight of the audit, and number the wrong ones from the top. An audit of n
uniform rows finds X(r) of the first r, which is hypergeometric whatever the ranking. Choose
`positions` r(k) such that, but for a chance of `risk`, X(r(k)) > k for all k together. Then any
depth in which the audit found k errors holds fewer than r(k).
"""

from functools import lru_cache

import numpy as np
from scipy.special import betainccinv, gammaln

from semikernel.core.types import Array

#: Counts of errors that get a bound of their own. Any other count takes the next larger one's.
MAX_STEPS = 16
_BISECTIONS = 12


@lru_cache(maxsize=256)
def error_bounds(n_rows: int, n_audited: int, max_error: float, risk: float) -> Array:
    """The most errors that a depth can hold, by the number 0, 1, ... that the audit found in it.

    The array ends where even all rows would err more often than `max_error`, so that none of the
    risk is spent on a bound that is of no use.
    """
    n_others = n_rows - n_audited
    found = np.arange(min(int(max_error * n_audited) + 1, n_audited))

    def steps(tail: float) -> tuple[Array, Array]:
        """Counts and positions at which each test alone has a risk of about `tail`."""
        unseen = np.floor(n_others * betainccinv(found + 1, n_audited - found, tail)).astype(int)
        n_useful = int(np.sum(unseen <= max_error * n_others))
        kept = np.linspace(n_useful - 1, 0, min(n_useful, MAX_STEPS)).round().astype(int)[::-1]
        return kept, kept + unseen[kept] + 1

    low, high = np.log(risk) - 20, np.log(risk)
    counts = positions = found[:0]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        trial = steps(np.exp(middle))
        if chance_of_missing(*trial, n_rows, n_audited) <= risk:
            low, (counts, positions) = middle, trial
        else:
            high = middle
    return np.repeat(positions - 1, np.diff(counts, prepend=-1))


def chance_of_missing(counts: Array, positions: Array, n_rows: int, n_audited: int) -> float:
    """The chance that, for some i, the audit holds at most counts[i] of the first positions[i].

    The distribution of X(r) over the audits that have passed so far is carried from each position
    to the next.
    """
    found = np.arange(counts.max(initial=0) + 1)
    passed, start, chance = (found == 0).astype(float), 0, 0.0
    before, after = found[:, None], found[None, :]
    for count, position in zip(counts, positions, strict=True):
        passed = passed @ _hypergeometric(
            after - before, n_rows - start, n_audited - before, position - start
        )
        chance += passed[: count + 1].sum()
        passed[: count + 1], start = 0, position
    return float(chance)


@np.errstate(invalid="ignore", under="ignore")
def _hypergeometric(hits: Array, total: int, marked: Array, drawn: int) -> Array:
    """As `scipy.stats.hypergeom.pmf`, which takes milliseconds a value for a large total."""

    def log_choose(n: Array | int, k: Array | int) -> Array:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    ways = log_choose(marked, hits) + log_choose(total - marked, drawn - hits)
    return np.nan_to_num(np.exp(ways - log_choose(total, drawn)))
