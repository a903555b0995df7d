"""Where rows stand in a ranking that may be too long to hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from semikernel.core.types import Array

#: Of rows beyond memory, so many first ones are listed.
MAX_LISTED = 100_000


@dataclass(frozen=True)
class Standings:
    """The first `rows` of `n_rows` unlabeled ones, by falling `scores`.

    `depths` tells how many of all outscore each labeled row, in the fold that did not see it.
    """

    rows: Array
    scores: Array
    n_rows: int
    depths: Array

    @classmethod
    def of(cls, rows: Array, scores: Array, labeled: Array, folds: Array) -> Self:
        """`scores` and `labeled` have a column a fold, and `folds` has each labeled row's own."""
        depths = np.zeros(len(folds))
        for fold in np.unique(folds):
            ranking, own = np.sort(-scores[:, fold]), -labeled[folds == fold, fold]
            ends = [np.searchsorted(ranking, own, side) for side in ("left", "right")]
            depths[folds == fold] = np.mean(ends, axis=0)
        means = scores.mean(axis=1)
        order = np.argsort(-means, kind="stable")
        return cls(rows[order], means[order], len(rows), depths)

    def merged(self, later: Self) -> Self:
        rows, scores = np.append(self.rows, later.rows), np.append(self.scores, later.scores)
        first = np.argsort(-scores, kind="stable")[:MAX_LISTED]
        n_rows, depths = self.n_rows + later.n_rows, self.depths + later.depths
        return type(self)(rows[first], scores[first], n_rows, depths)
