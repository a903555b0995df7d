"""The bounded set of rows that stand for a stream's past, and how recent rows differ from it.

The unlabeled rows may show that the classes have moved, or that a new cluster has opened.
"""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from semikernel.core.blocks import map_blocks
from semikernel.core.labels import one_hot
from semikernel.core.linalg import squared_norms
from semikernel.core.scaling import ColumnSummary, summarize
from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: Rows that must lie together to open a cluster, and rows kept of all new clusters.
MIN_CLUSTER_ROWS, CLUSTER_CAPACITY = 5, 100
#: Standard errors by which recent rows must be farther from the memory than its own rows are.
DRIFT_THRESHOLD = 1.5
#: Reviews for which drift is followed once it is seen.
DRIFT_REVIEWS = 10
#: Representatives whose spacing, the distance to their nearest neighbor, is measured.
PROBE_ROWS = 150
#: The reach is at least the median spacing plus this many times its gap to the 90th percentile,
#: and this many times that percentile. Both are tuned so that a still stream opens no cluster.
REACH_IN_TAILS, REACH_IN_SPACINGS = 6, 1.5
#: The newest rows of a cluster that become representatives when a label reaches it.
MERGED_ROWS = 20


class RowBuffer(Storable, tag="spectral.Memory"):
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


class DriftMonitor(Storable, tag="spectral.DriftMonitor"):
    """Compares recent rows with the memory, by distances on standardized columns.

    Attributes
    ----------
    spreads_ : ndarray of shape (d,)
        The standard deviation of each column; infinite for a constant one.
    reach_ : float
        Rows that are farther apart than this do not belong together.
    clusters_ : RowBuffer
        Rows beyond the reach of all classes, by the number of their cluster, from 1.
    """

    _stored = ("center_", "spreads_", "drift_left_", "reach_", "clusters_", "n_opened_")

    def clear(self, n_columns: int) -> Self:
        self.clusters_, self.n_opened_, self.drift_left_ = RowBuffer().clear(n_columns), 0, 0
        return self

    def measure(self, memory: RowBuffer, recent: Array) -> ColumnSummary:
        """Take the columns' scales and the reach from these rows, and return their summary."""
        rows = np.concatenate([memory.rows_, recent])
        columns = summarize(rows)
        z_scores = columns.z_scores()
        self.center_: Any = z_scores.origin
        self.spreads_ = np.where(columns.is_varied, z_scores.knee, np.inf)
        rows = (columns.winsorizer(rows) if columns.winsorizer else rows)[: memory.size]
        squares = self._squares(rows[:: memory.size // PROBE_ROWS + 1], rows)
        squares[squares < 1e-10] = np.inf  # the row itself, and its copies
        least = squares.min(axis=1)
        spacings = np.sqrt(np.where(least < np.inf, least, 1))
        usual, large = np.sort(spacings)[[len(least) // 2, 9 * len(least) // 10]]
        # Along a line, rows lie so close that the width of a class is the better measure.
        members = one_hot(memory.groups_, memory.groups_.max() + 1)
        means = members.T @ rows / members.sum(axis=0).clip(1)[:, None]
        width = np.median(squared_norms((rows - members @ means) / self.spreads_)) ** 0.5
        tail = usual + REACH_IN_TAILS * (large - usual)
        self.reach_ = float(max(tail, REACH_IN_SPACINGS * large, width / 2))
        return columns

    def is_stale(self, recent: Array) -> bool:
        """Whether a column that was constant when measured has begun to vary."""
        is_constant = np.isinf(self.spreads_)
        return not np.allclose(recent[:, is_constant], self.center_[is_constant])

    def nearest(self, X: Array, rows: Array) -> tuple[Array, Array]:
        """The distance from each row of X to the nearest of `rows`, and which that is."""
        squares = self._squares(X, rows)
        nearest = squares.argmin(axis=1)
        return np.sqrt(squares[np.arange(len(X)), nearest].clip(0)), nearest

    def sees_drift(self, recent: Array, usual: Array) -> bool:
        """Whether the `recent` similarities to the nearest representative are below the `usual`.

        Drift is then assumed for some more reviews, which keeps the trail of stale representatives
        short.
        """
        error = recent.std() * (1 / len(recent) + 1 / len(usual)) ** 0.5
        if usual.mean() - recent.mean() > DRIFT_THRESHOLD * error:
            self.drift_left_ = DRIFT_REVIEWS
        else:
            self.drift_left_ = max(self.drift_left_ - 1, 0)
        return self.drift_left_ > 0

    def cluster_outliers(self, outliers: Array) -> None:
        """Let rows that no class reaches join the new clusters, or open more."""
        clusters = self.clusters_
        if len(outliers) < (1 if clusters.size else MIN_CLUSTER_ROWS):
            return
        clusters.add(outliers, np.zeros(len(outliers), int))
        # Few rows of a cluster are kept, so they lie farther apart than those of a class.
        is_linked = self._squares(clusters.rows_, clusters.rows_) <= (2 * self.reach_) ** 2
        parts = connected_components(csr_array(is_linked), connection="strong")[1]
        numbers = np.zeros(parts.max() + 1, int)
        for number in np.unique(clusters.groups_[clusters.groups_ > 0])[::-1]:
            numbers[parts[clusters.groups_ == number]] = number  # where two meet, the older stays
        opened = np.flatnonzero((numbers == 0) & (np.bincount(parts) >= MIN_CLUSTER_ROWS))
        numbers[opened] = self.n_opened_ + 1 + np.arange(len(opened))
        self.n_opened_ += len(opened)
        clusters.groups_ = numbers[parts]
        clusters.keep(clusters.groups_ > 0)
        clusters.trim(CLUSTER_CAPACITY)

    def merge_labeled_clusters(self, memory: RowBuffer) -> bool:
        """Give each new cluster that a label has reached to that label's class, if any."""
        clusters, given = self.clusters_, np.flatnonzero(memory.is_given_)
        if not clusters.size or not len(given):
            return False
        distances, nearest = self.nearest(clusters.rows_, memory.rows_[given])
        is_reached = np.isin(clusters.groups_, clusters.groups_[distances <= self.reach_])
        for number in np.unique(clusters.groups_[is_reached]):
            members = np.flatnonzero(clusters.groups_ == number)
            code = memory.groups_[given[nearest[members[distances[members].argmin()]]]]
            newest = members[-MERGED_ROWS:]
            memory.add(clusters.rows_[newest], np.full(len(newest), code))
        clusters.keep(~is_reached)
        return bool(is_reached.any())

    def drop_pseudo_labels(self, memory: RowBuffer, first_new: int) -> None:
        """Drop the model's own labels that lie nearest to a label of a class it did not know."""
        given = np.flatnonzero(memory.is_given_)
        nearest = given[self.nearest(memory.rows_, memory.rows_[given])[1]]
        has_given = np.isin(memory.groups_, memory.groups_[given])
        memory.keep(memory.is_given_ | (memory.groups_[nearest] < first_new) | ~has_given)

    def cluster_numbers(self, X: Array, memory: RowBuffer) -> Array:
        rows = np.concatenate([memory.rows_, self.clusters_.rows_])
        numbers = np.concatenate([np.zeros(memory.size, int), self.clusters_.groups_])

        def number(block: Array) -> Array:
            distances, nearest = self.nearest(block, rows)
            return np.where(distances <= self.reach_, numbers[nearest], -1)

        return map_blocks(number, X, width=len(rows))

    def _squares(self, A: Array, B: Array) -> Array:
        A, B = ((rows - self.center_) / self.spreads_ for rows in (A, B))
        squares = (-2 * A) @ B.T
        squares += squared_norms(A)[:, None]
        squares += squared_norms(B)
        return squares
