"""The bounded set of rows that stand for a stream's past."""

from typing import Self

import numpy as np

from semikernel.core.storable import Storable
from semikernel.core.types import Array


class Memory(Storable, tag="spectral.Memory"):
    """Rows in groups, oldest first.

    Attributes
    ----------
    rows_ : ndarray of shape (m, d)
    groups_ : ndarray of shape (m,)
        The class code or cluster number of each row.
    is_given_ : ndarray of shape (m,)
        Whether that is a given label, and not the model's own.
    """

    _stored = ("rows_", "groups_", "is_given_")

    def clear(self, n_columns: int) -> Self:
        self.rows_ = np.empty((0, n_columns))
        self.groups_, self.is_given_ = np.empty(0, np.intp), np.empty(0, bool)
        return self

    @property
    def size(self) -> int:
        return len(self.groups_)

    def add(self, rows: Array, groups: Array, *, is_given: bool = False) -> None:
        self.rows_ = np.concatenate([self.rows_, rows])
        self.groups_ = np.concatenate([self.groups_, groups])
        self.is_given_ = np.concatenate([self.is_given_, np.full(len(rows), is_given)])

    def keep(self, index: Array) -> None:
        self.rows_, self.groups_ = self.rows_[index], self.groups_[index]
        self.is_given_ = self.is_given_[index]

    def renew(self, index: Array) -> None:
        """Count these rows as the newest."""
        self.keep(np.argsort(np.isin(np.arange(self.size), index), kind="stable"))

    def trim(self, capacity: int) -> None:
        """Drop the oldest rows. Half the room is shared equally, so that no group dies out."""
        by_group = np.argsort(self.groups_, kind="stable")
        counts = np.unique(self.groups_, return_counts=True)[1]
        newer = np.empty(self.size, int)
        newer[by_group] = np.repeat(counts.cumsum(), counts) - np.arange(self.size) - 1
        is_safe = newer < max(capacity // max(2 * len(counts), 1), 1)
        self.keep(np.sort(np.argsort(is_safe, kind="stable")[-capacity:]))
