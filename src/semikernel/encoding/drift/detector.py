"""Whether new rows are like those that a model was fitted on."""

import warnings
from collections import Counter
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from semikernel.core.rows import n_rows, sample_rows
from semikernel.core.types import Array, Matrix, Rows
from semikernel.encoding.drift.reference import TOGETHER
from semikernel.encoding.frames import is_table

#: Rows of a chunk that are examined. They give a share to within about a point.
SAMPLE_ROWS = 5000
#: A column has shifted if this share of its rows has crossed some value, and more than by chance.
MIN_SHIFT = 0.25
#: The chance that any column of an unchanged table is said to have shifted.
FALSE_ALARM = 0.01
#: Stands for a column where a row's numbers are each in range, but did not occur together.
COMBINATIONS = "(combinations of numbers)"


class Drift:
    """How new rows differ from the fitted rows of `model`. `update` takes more of them.

    A row is unlike the fitted ones if it has a number well out of their range, a level or a gap
    that they lack, a text or vector far from theirs, or numbers that they never had together.
    Dates do not count, since new rows are later by nature.

    Examples
    --------
    >>> from semikernel import SemiKernelClassifier
    >>> X = np.random.default_rng(0).uniform(size=(500, 3))
    >>> model = SemiKernelClassifier().fit(X, np.where(np.arange(500) < 30, X[:, 0] > 0.5, -1))
    >>> X[:100, 1] += 5
    >>> drift = Drift(model, X)
    >>> drift.share, drift.columns
    (0.2, {'x1': 0.2})
    """

    def __init__(self, model: Any, X: Rows | None = None) -> None:
        self._encoder = getattr(model, "encoder_", None)
        self._profile: Any = getattr(model, "profile_", None)
        self._names = getattr(model, "feature_names_in_", None)
        if self._encoder is not None:
            self._encoder = copy(self._encoder).set_params(check_columns=False)
            self._names = self._encoder.sources_
        self.n_rows, self._n_examined, self._n_unlike = 0, 0, 0.0
        self._by_column: Counter[str] = Counter()
        self._histograms: Any = 0
        if X is not None:
            self.update(X)

    @property
    def is_known(self) -> bool:
        """Whether the model keeps anything to compare with."""
        return self._encoder is not None or self._profile is not None

    @property
    def is_complete(self) -> bool:
        """False for a stream's model or an older file, which keep only ranges or levels."""
        return self._profile is not None and self._profile.n_rows_ > 0

    @property
    def share(self) -> float:
        """The share of the new rows that is unlike the fitted ones."""
        return self._n_unlike / max(self.n_rows, 1)

    @property
    def columns(self) -> dict[str, float]:
        """For each column, the share of the rows that is unlike in it, largest first."""
        return {name: n / self.n_rows for name, n in self._by_column.most_common() if n}

    @property
    def shifted(self) -> dict[str, float]:
        """The columns whose values have moved as a whole, in range or not, largest shift first.

        The shift is the Kolmogorov–Smirnov distance: 0.4 if a value that 50% of the fitted rows
        lay below now has 10% below it.
        """
        if not self.is_complete or not self._n_examined or not len(self._profile.sources_):
            return {}
        profile = self._profile
        shifts = np.abs(self._histograms / self.n_rows - profile.shares_).max(axis=0)
        spread = 1 / self._n_examined + 1 / profile.n_rows_
        by_chance = np.sqrt(spread * np.log(2 * len(shifts) / FALSE_ALARM) / 2)
        shifted: dict[str, float] = {}
        for j in np.argsort(-shifts)[: np.sum(shifts > max(MIN_SHIFT, by_chance))]:
            shifted.setdefault(self._name(profile.sources_[j]), float(shifts[j]))
        return shifted

    def update(self, X: Rows) -> Self:
        """Count in more rows, given as the model's `predict` takes them."""
        if not (n := n_rows(X)):
            return self
        X = sample_rows(X, SAMPLE_ROWS)
        if self._encoder is not None and not is_table(X):
            X = pd.DataFrame(X, columns=self._encoder.feature_names_in_)
        weight = n / n_rows(X)
        masks: dict[str, Array] = {}
        with warnings.catch_warnings(action="ignore"):  # `predict` gives the same ones
            if self._encoder is not None:
                masks |= self._encoder.unseen_values(X)
            if self._profile is not None:
                by_feature, counts = self._profile.compare(self._encode(X), X)
                self._add_masks(masks, by_feature)
                self._histograms += weight * counts
        self.n_rows += n
        self._n_examined += n_rows(X)
        self._n_unlike += weight * int(np.any(list(masks.values()), axis=0).sum())
        self._by_column.update({name: weight * int(mask.sum()) for name, mask in masks.items()})
        return self

    def add(self, other: Self) -> None:
        """Count in the rows that another has seen for the same model."""
        self.n_rows += other.n_rows
        self._n_examined += other._n_examined
        self._n_unlike += other._n_unlike
        self._by_column.update(other._by_column)
        self._histograms += other._histograms

    def __repr__(self) -> str:
        return f"Drift(share={self.share:.3g}, columns={self.columns}, shifted={self.shifted})"

    def _add_masks(self, masks: dict[str, Array], by_feature: dict[int, Array]) -> None:
        for feature, mask in by_feature.items():
            name = self._name(feature)
            if feature == TOGETHER:  # it comes last, and is for rows that no column explains
                masks[name] = mask & ~np.any(list(masks.values()), axis=0)
            else:
                masks[name] = masks.get(name, False) | mask

    def _encode(self, X: Rows) -> Matrix:
        if self._encoder is not None:
            return self._encoder.transform(X)
        return check_array(X, accept_sparse="csr")

    def _name(self, feature: int) -> str:
        if feature == TOGETHER:
            return COMBINATIONS
        return f"x{feature}" if self._names is None else str(self._names[feature])
