"""A ranking for a class, and what to expect of it: precision, recall and the number left."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtri
from sklearn.utils import check_scalar

from semikernel.auto.active.ranking import Ranking
from semikernel.auto.calibration.posterior import NormalPrior
from semikernel.auto.calibration.selection import (
    OFFSET_SPREAD,
    RARE_SHARE,
    OverlapTest,
    ScoredLabels,
    Selection,
    infer_selection,
)
from semikernel.core.labels import Origin
from semikernel.core.types import Array

#: With fewer members to go by, a figure would only repeat the prior.
MIN_MEMBERS = 3
#: The log odds of a member fall along the normal scores of the ranking's places, in straight pieces
#: that join at these places.
JOINTS = 0.01, 0.03, 0.1, 0.3
#: Prior means and spreads, from the development sets of benchmarks/finding.py: of the curve's
#: slope, of each piece's own part of it, and of what a row gains by having been chosen over others.
SLOPE, BEND, CHOSEN = (2, 1.5), (0, 1.5), (0.8, 0.5)
#: How far each term may differ between the rankings that held labels out and the final one.
REFIT_SPREAD = 0.55
#: The rows that someone may well read, however few are unlabeled.
MIN_LEADS = 200
#: An interval whose ends differ by more than this factor is called rough.
ROUGH_RATIO = 8
#: Sizes: draws of the curve, the places that stand for all, and the stretches that are summed.
N_DRAWS, N_PLACES, N_STRETCHES = 200, 1000, 100
_QUANTILES = 0.5, 0.05, 0.95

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
        ranking: Ranking,
        held_out: Array,
        is_member: Array,
        origins: Array,
        n_members: float | None,
        seed: int,
    ) -> None:
        self.label, self.n_known, self._seed = label, int(is_member.sum()), seed
        self.rows, self.n_unlabeled = ranking.rows, ranking.n_rows
        self._n_left = None if n_members is None else n_members - self.n_known

        # The ranking that the figures are about also holds the rows that were taken from it.
        self._is_member, self._origins = is_member[held_out], origins[held_out]
        self._depths, is_taken = ranking.depths, self._origins != Origin.GIVEN
        self._taken = np.sort(self._depths[is_taken])
        self._n_ranked = self.n_unlabeled + len(self._taken)
        self._own_places = _places(self._depths, is_taken) / self._n_ranked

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
        ranks = _edges(0, len(self))
        return np.interp(np.arange(len(self)), ranks, self._rates(ranks).mean(axis=0))

    @cached_property
    def left(self) -> Expected:
        """How many of the unlabeled rows are members."""
        if self._n_left is not None:
            return Expected(*[round(self._n_left)] * 3)
        if not self._tells_shape:
            return Expected(None, 0, self.n_unlabeled)
        if not self._tells_height:
            # The rows above the middle member cannot be more than all members. So many of all
            # members lie there, and no fewer.
            depths = np.sort(self._depths[self._is_member])
            n_above = len(depths) // 2 + 1
            least = betaincinv(n_above, len(depths) - n_above + 1, _QUANTILES[1])
            return Expected(
                None, 0, min(round((depths[n_above - 1] + 1) / least), self.n_unlabeled)
            )
        hits = self._hits(0, self.n_unlabeled)
        return Expected(*np.quantile(hits, _QUANTILES).round().astype(int).tolist())

    def at(self, depth: int) -> Depth:
        """The precision and recall to expect of the first `depth` rows."""
        check_scalar(depth, "depth", (int, np.integer), min_val=1)
        depth, unknown = min(int(depth), self.n_unlabeled), Expected(None, 0.0, 1.0)
        if not self._tells_shape:
            return Depth(depth, unknown, unknown)
        hits = self._hits(0, depth)
        left = hits + self._hits(depth, self.n_unlabeled)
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
            return TOO_FEW if self._is_member.sum() < MIN_MEMBERS else PICKED
        if not self._tells_height:
            return NO_HEIGHT
        _, low, high = self.left
        return ROUGH if high > ROUGH_RATIO * max(low, MIN_MEMBERS) else None

    @property
    def _tells_shape(self) -> bool:
        return self._is_member.sum() >= MIN_MEMBERS and not self._selection.is_by_columns

    @property
    def _tells_height(self) -> bool:
        """Labels that were picked by class look the same however many members there are."""
        if not self._tells_shape:
            return False
        may_be_random = self._selection.is_by_class.mean() < 0.5
        return may_be_random or len(self._taken) >= 10 or self._n_left is not None

    @cached_property
    @np.errstate(under="ignore")
    def _selection(self) -> Selection:
        places = (np.arange(N_PLACES) + 0.5) / N_PLACES
        is_chosen = np.isin(self._origins, [Origin.SEARCHED, Origin.SUGGESTED])
        labels = ScoredLabels(
            _scores(self._own_places, is_chosen), 1 * self._is_member, self._origins
        )
        overlap = OverlapTest(self._own_places[:, None], places[::2, None])
        offsets = (0, 1e-3), (logit(RARE_SHARE), OFFSET_SPREAD)
        prior = NormalPrior(*np.transpose([*offsets, *[BEND] * (len(JOINTS) + 1), SLOPE, CHOSEN]))
        return infer_selection(labels, _scores(places), overlap, self._seed, prior, True, N_DRAWS)

    @cached_property
    def _curves(self) -> tuple[Array, Array]:
        """Draws of the log odds at the middle joint, and of the slopes, which never rise."""
        draws = np.random.default_rng(self._seed).normal(self._selection.parameters, REFIT_SPREAD)
        _, levels, bends, slope, _ = np.split(draws, [1, 2, -2, -1], axis=1)
        slopes = (slope + bends).clip(0)
        if self._n_left is not None:  # bisect for the levels that leave so many
            edges = _edges(0, self.n_unlabeled)
            falls = slopes @ self._features((edges[1:] + edges[:-1] - 1) / 2).T
            for step in 16 / 2 ** np.arange(16):
                n_left = expit(levels + falls) @ np.diff(edges)
                levels = levels + step * np.sign(self._n_left - n_left)[:, None]
        return levels, slopes

    def _rates(self, ranks: Array) -> Array:
        """For each draw, the chance that the unlabeled rows of these ranks are members."""
        levels, slopes = self._curves
        return expit(levels + slopes @ self._features(ranks).T)

    def _features(self, ranks: Array) -> Array:
        n_before = ranks + 0.5 + self._taken.searchsorted(ranks + 0.5, "right")
        return _scores(n_before / self._n_ranked)[:, 1, :-2]

    def _hits(self, start: int, stop: int) -> Array:
        """For each draw, the members among a stretch of `rows`."""
        edges, random = _edges(start, stop), np.random.default_rng([self._seed, start])
        rates = self._rates((edges[1:] + edges[:-1] - 1) / 2)
        return random.binomial(np.diff(edges), rates).sum(axis=1)


def _edges(start: int, stop: int) -> Array:
    """Ranks that cut these into stretches, short ones at the top."""
    return np.unique(np.geomspace(start + 1, stop + 1, N_STRETCHES).round().astype(int)) - 1


def _scores(places: Array, is_chosen: Array | bool = False) -> Array:
    """For other rows nothing; for members, the rise of each piece and of all, and `is_chosen`."""
    joints = [np.inf, *-ndtri(JOINTS), -np.inf]
    normal, middle = -ndtri(places.clip(1e-9, 1 - 1e-3)), joints[len(joints) // 2]
    pieces = [normal.clip(low, high) - np.clip(middle, low, high) for high, low in pairwise(joints)]
    pieces += [normal - middle, is_chosen * np.ones(len(places))]
    return np.stack([np.zeros((len(places), len(pieces))), np.column_stack(pieces)], axis=1)


def _places(depths: Array, is_ranked: Array) -> Array:
    """How many ranked rows, labeled or not, stand before each labeled one."""
    n_before = np.sort(depths[is_ranked]).searchsorted(depths).astype(float)
    n_before[is_ranked] = depths[is_ranked].argsort(kind="stable").argsort() + 0.5
    return np.ceil(depths - 0.5) + n_before.clip(0.5)


def _expected(draws: Array, weights: Array) -> Expected:
    order = np.argsort(draws)
    shares = np.cumsum(weights[order]) / weights.sum()
    low, high = draws[order][np.searchsorted(shares, _QUANTILES[1:])].tolist()
    return Expected(float(np.average(draws, weights=weights)), low, high)
