"""A ranking for a class, and what to expect of it: precision, recall and the number left."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from semikernel.auto.hit_rates import N_BINS, Evidence, bin_edges, bin_numbers, draw_hit_rates
from semikernel.auto.standings import Standings
from semikernel.core.origins import Origin
from semikernel.core.types import Array

#: With fewer members to go by, a figure would only repeat the prior.
MIN_MEMBERS = 3
#: Given rows of other classes count as picked from a ranking if their mean place lies so many
#: standard errors above this one. Random rows have 0.5.
PICKED_PLACE, PICKED_Z = 0.45, 2
#: A fold's model knows fewer members than the whole, and ranks a member about 1.2 times as deep.
MEMBER_DEPTH = 0.85
#: The rows that someone may well read, however few are unlabeled.
MIN_LEADS = 200
#: The share of the draws beyond each end of a 90% interval. With 5%, it held about 83% of the time.
TAIL = 0.025
#: An interval whose ends differ by more than this factor is called rough.
ROUGH_RATIO = 8

TOO_FEW = "Too few members are known to tell what to expect. Label the first rows, and ask again."
NO_HEIGHT = (
    "These labels tell how far down members lie, if the known ones are typical, but not how many "
    "there are. Label the first rows and ask again, or give the class's share as `share=`."
)
PICKED = (
    "The given labels seem picked by likeness to the class, so they cannot tell what lies further "
    "down. Hand labels back in their batches, which record how rows were chosen, or label an audit."
)
ROUGH = "The labels say little about how many are left. An audit would narrow that."


class Expected(NamedTuple):
    """A figure and its 90% interval. `value` is None where the labels give only the bounds."""

    value: float | None
    low: float
    high: float


class Depth(NamedTuple):
    """What to expect of the first `depth` rows. Recall is a share of the members not yet known."""

    depth: int
    precision: Expected
    recall: Expected


class Finding:
    """The unlabeled rows by their odds of a class. It iterates and slices as `rows` does.

    Attributes
    ----------
    label
        The class.
    rows : ndarray
        Row numbers, likeliest first. Of a table beyond memory, the first 100,000.
    n_unlabeled : int
        All rows that were ranked.
    n_known : int
        The rows that are labeled as members.
    """

    def __init__(
        self,
        label: Any,
        standings: Standings,
        held_out: Array,
        is_member: Array,
        origins: Array,
        n_members: float | None,
        seed: int,
    ) -> None:
        self.label, self.n_known, self._seed = label, int(is_member.sum()), seed
        self.rows, self.n_unlabeled = standings.rows, standings.n_rows
        self._n_left = None if n_members is None else n_members - self.n_known

        # The ranking that the figures are about also holds the rows that were taken from it.
        is_audit = origins[held_out] == Origin.AUDIT
        is_given = ~is_audit & ~np.isin(origins[held_out], [Origin.SUGGESTED, Origin.SEARCHED])
        depths = standings.depths.copy()
        depths[is_given & is_member[held_out]] *= MEMBER_DEPTH
        self._taken = np.sort(depths[~is_given])
        places = _places(depths, ~is_given) / (self.n_unlabeled + len(self._taken))
        labels = Evidence(is_member[held_out], places)
        self._given, self._audit = labels[is_given], labels[is_audit]
        self._sought = labels[~is_given & ~is_audit]
        others = self._given.places[~self._given.is_member]
        self._is_picked = np.sum(PICKED_PLACE - others) > PICKED_Z * (len(others) / 12) ** 0.5
        if self._is_picked:
            self._given = self._given[:0]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[int]:
        return iter(self.rows.tolist())

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __repr__(self) -> str:
        return f"Finding({self.label!r}, rows={self.rows}, left={self.left})"

    @property
    def leads(self) -> Array:
        """The first rows. If one of them gets a label, this ranking probably led to it."""
        return self.rows[: max(MIN_LEADS, len(self) // 4)]

    @property
    def probabilities(self) -> Array | None:
        """Each of `rows`' chance to be a member, or None if the labels cannot tell."""
        if not self._tells_height:
            return None
        edges = bin_edges(self._n_ranked)
        return np.interp(
            self._places(np.arange(len(self))),
            (edges[1:] + edges[:-1]) / 2,
            self._rates.mean(axis=0),
        )

    @cached_property
    def left(self) -> Expected:
        """How many of the unlabeled rows are members."""
        if self._n_left is not None:
            return Expected(*[round(self._n_left)] * 3)
        if not self._tells_shape:
            return Expected(None, 0, self.n_unlabeled)
        if not self._tells_height:  # a bound must not lean on the class being rare
            hits = self._hits(0, self.n_unlabeled, self._draw_rates(is_rare=False))
            return Expected(None, 0, round(np.quantile(hits, 1 - TAIL)))
        hits = self._hits(0, self.n_unlabeled, self._rates)
        value, low, high = np.quantile(hits, [0.5, TAIL, 1 - TAIL]).round()
        return Expected(int(value), int(low), int(high))

    def at(self, depth: int) -> Depth:
        """The precision and recall to expect of the first `depth` rows."""
        check_scalar(depth, "depth", (int, np.integer), min_val=1)
        depth, unknown = min(int(depth), self.n_unlabeled), Expected(None, 0.0, 1.0)
        if not self._tells_shape:
            return Depth(depth, unknown, unknown)
        hits = self._hits(0, depth, self._rates)
        left = hits + self._hits(depth, self.n_unlabeled, self._rates)
        # Recall means little where hardly a member is left.
        recall = _expected(hits / left.clip(1), left.clip(1e-9, 5))
        precision = _expected(hits / depth, np.ones(len(hits))) if self._tells_height else unknown
        return Depth(depth, precision, recall)

    @property
    def depths(self) -> list[Depth]:
        """`at` 10, 20, 50, 100 and so on, until nearly all members are probably found."""
        ladder: list[Depth] = []
        for depth in np.outer(10 ** np.arange(1, 10), [1, 2, 5]).ravel().tolist():
            ladder.append(self.at(depth))
            if depth >= self.n_unlabeled or (ladder[-1].recall.value or 0) >= 0.95:
                break
        return ladder if self._tells_shape else []

    @property
    def caveat(self) -> str | None:
        """What the labels cannot tell, and what would."""
        if not self._tells_shape:
            return PICKED if self._is_picked else TOO_FEW
        if not self._tells_height:
            return NO_HEIGHT
        _, low, high = self.left
        return ROUGH if high > ROUGH_RATIO * max(low, MIN_MEMBERS) else None

    @property
    def _n_ranked(self) -> int:
        return self.n_unlabeled + len(self._sought) + len(self._audit)

    @property
    def _tells_shape(self) -> bool:
        parts = self._given, self._sought, self._audit
        return sum(part.is_member.sum() for part in parts) >= MIN_MEMBERS

    @property
    def _tells_height(self) -> bool:
        has_trials = self._n_ranked - self.n_unlabeled >= 10 or self._given.may_be_random
        return self._tells_shape and (has_trials or self._n_left is not None)

    @cached_property
    def _rates(self) -> Array:
        return self._draw_rates(is_rare=True)

    @np.errstate(under="ignore")
    def _draw_rates(self, is_rare: bool) -> Array:
        n, share = self._n_ranked, None
        if self._n_left is not None:
            n_taken = self._sought.is_member.sum() + self._audit.is_member.sum()
            share = max(self._n_left + n_taken, 0.1) / n
        return draw_hit_rates(n, self._given, self._sought, self._audit, share, self._seed, is_rare)

    def _hits(self, start: int, stop: int, rates: Array) -> Array:
        """For each drawn curve, the members among a stretch of `rows`."""
        edges = bin_edges(self._n_ranked)

        def bin_of(row: int) -> int:
            return int(bin_numbers(edges, self._places(np.array([row])))[0])

        ends = [bisect_right(range(start, stop), number, key=bin_of) for number in range(N_BINS)]
        random = np.random.default_rng([self._seed, start])
        return random.binomial(np.diff(ends, prepend=0), rates).sum(axis=1)

    def _places(self, rows: Array) -> Array:
        """From 0 to 1, the places of the unlabeled rows with these ranks among all ranked ones."""
        return (rows + 0.5 + self._taken.searchsorted(rows + 0.5, "right")) / self._n_ranked


def _places(depths: Array, is_ranked: Array) -> Array:
    """How many ranked rows, labeled or not, stand before each labeled one."""
    n_before = np.sort(depths[is_ranked]).searchsorted(depths).astype(float)
    n_before[is_ranked] = depths[is_ranked].argsort(kind="stable").argsort() + 0.5
    return np.ceil(depths - 0.5) + n_before


def _expected(draws: Array, weights: Array) -> Expected:
    order = np.argsort(draws)
    shares = np.cumsum(weights[order]) / weights.sum()
    low, high = draws[order][np.searchsorted(shares, [TAIL, 1 - TAIL])].tolist()
    return Expected(float(np.average(draws, weights=weights)), low, high)
