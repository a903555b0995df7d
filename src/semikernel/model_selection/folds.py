"""Folds of the labeled rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_consistent_length

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, IndicatorEncoder, LabelEncoder, is_indicator
from semikernel.core.types import Array, Rows, Seed
from semikernel.model_selection.strata import NO_FOLD, stratified_folds


class LabeledKFold(BaseCrossValidator):
    """Stratified folds of the labeled rows. Unlabeled rows always train and are never scored.

    A class may have fewer labels than there are folds. If it has just one, that row always
    trains too, so that every fit sees every class.

    Examples
    --------
    >>> y = [0, 0, 1, 1, -1, -1]
    >>> [test.tolist() for _, test in LabeledKFold(2).split(np.eye(6), y)]
    [[1, 2], [0, 3]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = True,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", (int, np.integer), min_val=2)
        self.shuffle = shuffle
        self.unlabeled = unlabeled
        self.random_state = random_state

    def get_n_splits(self, X: Rows | None = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Rows, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test row numbers of each fold."""
        folds = self.assign(y)
        check_consistent_length(X, folds)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def assign(self, y: Any) -> Array:
        """The fold in which each row is held out, or -1 for a row that always trains."""
        rows, strata = self._testable(y)
        if len(rows) < self.n_splits:
            raise InputError(
                f"Only {len(rows)} labeled rows can be held out, which is too few for "
                f"{self.n_splits} folds. Lower n_splits, or label more rows of each class."
            )
        if self.shuffle:
            rows = check_random_state(self.random_state).permutation(rows)
        folds = np.full(len(strata), NO_FOLD)
        folds[rows] = stratified_folds(strata[rows], self.n_splits)
        return folds

    def _testable(self, y: Any) -> tuple[Array, Array]:
        """The rows that may be held out, and the stratum of every row."""
        if is_indicator(y):
            indicators = IndicatorEncoder(self.unlabeled).fit(y)
            strata = np.unique(indicators.encode(y), axis=0, return_inverse=True)[1]
            return np.flatnonzero(indicators.is_labeled(y)), strata
        codes = LabelEncoder(self.unlabeled).fit(y).encode(y)
        counts = np.bincount(codes[codes != UNLABELED])
        return np.flatnonzero(np.isin(codes, np.flatnonzero(counts > 1))), codes
