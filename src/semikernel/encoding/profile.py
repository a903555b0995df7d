"""What the fitted rows were like, in enough detail to tell when new rows are not."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from semikernel.core.rows import dense, sample_indices, take
from semikernel.core.scaling import summarize, unchanged
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Rows
from semikernel.encoding.cells import Cells
from semikernel.encoding.frames import find_column, named_columns
from semikernel.encoding.groups import ColumnGroup
from semikernel.encoding.outlines import Ellipsoid, Vocabulary
from semikernel.encoding.table import TableEncoder

#: The sample has about this many entries, and between these numbers of rows.
SAMPLE_ENTRIES, SAMPLE_ROWS = 2**19, (200, 2000)
#: Sparse columns count if this share of the rows fill them.
MIN_FILLED = 0.05
N_BINS = 8
#: A number is out of range beyond this share of the range; or beyond the share by which the
#: `MARGIN_QUANTILE` of one half of the rows leave the other's range, if that is more.
MIN_MARGIN, MARGIN_QUANTILE = 0.1, 0.95
#: Fewer rows say too little of where others lie to outline them.
MIN_ROWS = 100
#: Stands for a feature where the numbers are each in range, but did not occur together.
TOGETHER = -1


class Comparison(NamedTuple):
    """For some `features`, a mask each of the rows that are unlike; and counts for `shares_`."""

    features: list[int]
    masks: list[Array]
    counts: Array


class RowProfile(Storable, tag="encoding.RowProfile"):
    """Ranges, histograms and outlines of an encoded table or an array. It holds no row.

    Dates are left out, since new rows are later by nature.

    Attributes
    ----------
    numbers_, low_, high_ : ndarray
        The features that are numbers, and the limits beyond which each is out of range.
    outlines_ : dict
        For each text and vector column by its first feature, and for the numbers `TOGETHER`.
    plain_ : ndarray
        The features that are numbers or categories.
    sources_, edges_, shares_ : ndarray
        For each histogram, the feature that it is of, the edges between its bins, and up to each
        edge the share of `n_rows_` rows.
    """

    _stored = (
        *("numbers_", "low_", "high_", "outlines_"),
        *("plain_", "sources_", "edges_", "shares_", "n_rows_"),
    )

    @classmethod
    def from_box(
        cls, features: Array, low: Array, high: Array, encoder: TableEncoder | None
    ) -> Self:
        """A profile that knows only the least and greatest values of some features."""
        is_kept = ~np.isin(features, date_features(encoder))
        if encoder:
            is_kept &= np.isin(features, _features(encoder.groups_, "numbers"))
        profile, margins = cls(), MIN_MARGIN * np.where(high > low, high - low, np.inf)
        profile.numbers_ = features[is_kept]
        profile.low_, profile.high_ = (low - margins)[is_kept], (high + margins)[is_kept]
        profile.plain_ = profile.sources_ = np.arange(0)
        profile.edges_ = profile.shares_ = np.zeros((0, 0))
        profile.outlines_, profile.n_rows_ = {}, 0
        return profile

    def fit(self, matrix: Matrix, encoder: TableEncoder | None = None, X: Rows = None) -> Self:
        """Take the rows as numbers and, if they were a table, its encoder and the table X."""
        n, width = matrix.shape
        groups = encoder.groups_ if encoder else [ColumnGroup("numbers", "numbers", 0, width)]
        size = int(np.clip(SAMPLE_ENTRIES // width, *SAMPLE_ROWS))
        rows = np.random.default_rng(0).permutation(sample_indices(n, size, 0))
        sample, dates = matrix[rows], date_features(encoder)
        self.numbers_ = np.setdiff1d(_features(groups, "numbers"), dates)
        self.plain_ = np.setdiff1d(_features(groups, "numbers", "categories"), dates)
        if sp.issparse(matrix):
            self.numbers_ = self.plain_ = np.flatnonzero((sample != 0).mean(axis=0) > MIN_FILLED)
        self._fit_ranges(matrix, dense(sample[:, self.numbers_]))

        self.outlines_: dict[int, Ellipsoid | Vocabulary] = {}
        columns = [dense(sample[:, self.plain_])]
        for group in groups if len(rows) >= MIN_ROWS else ():
            if group.kind == "text" and X is not None:
                texts = _column(take(X, rows), group.name)
                self.outlines_[group.start] = words = Vocabulary(group.name).fit(texts)
                columns.append(words(texts, is_fitted=True))
            elif group.kind == "vector":
                features = np.arange(group.start, group.stop)
                self.outlines_[group.start] = outline = Ellipsoid(unchanged(features)).fit(sample)
                columns.append(outline(sample))
        widths = [part.shape[1] for part in columns[1:]]
        self.sources_ = np.append(self.plain_, np.repeat([*self.outlines_], widths)).astype(int)
        values = np.hstack(columns)
        if any(group.kind == "vector" for group in groups) and len(rows) >= MIN_ROWS:
            values = values[1::2]  # the rows that shaped no ellipsoid
        self.edges_ = np.sort(values, axis=0)[np.arange(1, N_BINS) * len(values) // N_BINS]
        self.shares_, self.n_rows_ = self._count(values) / len(values), len(values)

        if len(self.numbers_) > 1 and len(rows) >= MIN_ROWS:
            scale = summarize(sample, self.numbers_).standardized()
            self.outlines_[TOGETHER] = Ellipsoid(scale).fit(sample)
        return self

    def compare(self, matrix: Matrix, X: Rows = None) -> Comparison:
        """Measure new rows, given as they were to `fit`."""
        numbers = dense(matrix[:, self.numbers_])
        is_outside = (numbers < self.low_) | (numbers > self.high_)
        features, masks = self.numbers_.tolist(), list(is_outside.T)
        columns = [dense(matrix[:, self.plain_])]
        for feature, outline in self.outlines_.items():
            is_text = isinstance(outline, Vocabulary)
            measures = outline(_column(X, outline.name) if is_text else matrix)
            features.append(feature)
            masks.append(measures[:, -1] > outline.limit_)
            if feature != TOGETHER:
                columns.append(measures)
        return Comparison(features, masks, self._count(np.hstack(columns)))

    def _fit_ranges(self, matrix: Matrix, sample: Array) -> None:
        ends = matrix.min(axis=0), matrix.max(axis=0)
        low, high = (dense(end).ravel()[self.numbers_].astype(float) for end in ends)
        ranges = np.where(high > low, high - low, np.inf)  # no model reads a constant column
        # Among many columns, an ordinary row is often a little out of range in one.
        seen, new = sample[::2].astype(float), sample[1::2]
        least, most = seen.min(axis=0), seen.max(axis=0)
        beyond = np.maximum(least - new, new - most) / np.where(most > least, most - least, np.inf)
        usual = np.quantile(beyond.max(axis=1, initial=0), MARGIN_QUANTILE) if len(new) else 0
        margins = max(usual, MIN_MARGIN) * ranges
        self.low_, self.high_ = low - margins, high + margins

    def _count(self, values: Array) -> Array:
        """The rows below each edge and those up to it, which differ where values repeat."""
        below = [(values < edge).sum(axis=0) for edge in self.edges_]
        return np.array(below + [(values <= edge).sum(axis=0) for edge in self.edges_])


def _column(X: Rows, name: str) -> Cells:
    columns = named_columns(X)
    return columns[find_column(name, columns)]


def date_features(encoder: TableEncoder | None) -> Array:
    """The features that come from dates, in which new rows differ by nature."""
    if encoder is None:
        return np.arange(0)
    kinds = encoder.kinds_
    return np.flatnonzero([kinds[name] == "date" for name in encoder.sources_])


def _features(groups: list[ColumnGroup], *kinds: str) -> Array:
    return np.array([j for g in groups if g.kind in kinds for j in range(g.start, g.stop)], int)
