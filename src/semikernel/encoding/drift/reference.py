"""What the fitted rows were like, in enough detail to tell when new rows are not."""

from typing import Self

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from semikernel.cells import Cells, to_text
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import dense, sample_indices, take
from semikernel.core.scaling import Scale, summarize, unchanged
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Rows
from semikernel.encoding.frames import column_named
from semikernel.encoding.kinds import ColumnGroup, ColumnKind
from semikernel.encoding.table import TableEncoder

#: The sample has about this many entries, and between these numbers of rows.
SAMPLE_ENTRIES, SAMPLE_ROWS = 2**19, (200, 2000)
#: Sparse columns count if this share of the rows fill them.
MIN_FILLED = 0.05
N_BINS = 8
#: A number is out of range beyond this share of the range; or beyond the share by which the
#: `MARGIN_QUANTILE` of one half of the rows leave the other's range, if that is more.
MIN_MARGIN, MARGIN_QUANTILE = 0.1, 0.95
#: Fewer rows say too little of where others lie to model them.
MIN_ROWS = 100
#: Stands for a feature where the numbers are each in range, but did not occur together.
TOGETHER = -1

#: The share of held-out rows that may lie beyond a limit, before its margin is added.
TAIL = 0.01
#: The axes of a Gaussian, and those along which rows are counted.
N_AXES, N_COUNTED_AXES = 30, 6
#: A row is far off at this multiple of the squared distance that `TAIL` of the rows exceed.
FAR = 1.3
#: The start of a text tells its language and subject.
MAX_CHARACTERS = 400
#: A text is taken to have so many average words as well, so that a short one claims little.
PRIOR_WORDS = 3

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+"


class RowProfile(Storable, tag="encoding.RowProfile"):
    """Ranges, histograms and densities of an encoded table or an array. It holds no row.

    Dates are left out, since new rows are later by nature.

    Attributes
    ----------
    numbers_, low_, high_ : ndarray
        The features that are numbers, and the limits beyond which each is out of range.
    outlines_ : dict
        A model of each text and vector column by its first feature, and of the numbers `TOGETHER`.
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
        is_kept = ~np.isin(features, _date_features(encoder))
        if encoder:
            is_kept &= np.isin(features, _features(encoder.groups_, "numbers"))
        profile, margins = cls(), MIN_MARGIN * np.where(high > low, high - low, np.inf)
        profile.numbers_ = features[is_kept]
        profile.low_, profile.high_ = (low - margins)[is_kept], (high + margins)[is_kept]
        profile.plain_ = profile.sources_ = np.arange(0)
        profile.edges_ = profile.shares_ = np.zeros((0, 0))
        profile.outlines_, profile.n_rows_ = {}, 0
        return profile

    def fit(
        self, matrix: Matrix, encoder: TableEncoder | None = None, X: Rows | None = None
    ) -> Self:
        """Take the rows as numbers and, if they were a table, its encoder and the table X."""
        n, width = matrix.shape
        groups = encoder.groups_ if encoder else [ColumnGroup("numbers", "numbers", 0, width)]
        size = int(np.clip(SAMPLE_ENTRIES // width, *SAMPLE_ROWS))
        rows = np.random.default_rng(0).permutation(sample_indices(n, size, 0))
        sample, dates = matrix[rows], _date_features(encoder)
        self.numbers_ = np.setdiff1d(_features(groups, "numbers"), dates)
        self.plain_ = np.setdiff1d(_features(groups, "numbers", "categories"), dates)
        if sp.issparse(matrix):
            self.numbers_ = self.plain_ = np.flatnonzero((sample != 0).mean(axis=0) > MIN_FILLED)
        self._fit_ranges(matrix, dense(sample[:, self.numbers_]))

        self.outlines_: dict[int, ProbabilisticPCA | Vocabulary] = {}
        columns = [dense(sample[:, self.plain_])]
        for group in groups if len(rows) >= MIN_ROWS else ():
            if group.kind == "text" and X is not None:
                texts = column_named(take(X, rows), group.name)
                self.outlines_[group.start] = words = Vocabulary(group.name).fit(texts)
                columns.append(words(texts, is_fitted=True))
            elif group.kind == "vector":
                scale = unchanged(np.arange(group.start, group.stop))
                self.outlines_[group.start] = pca = ProbabilisticPCA(scale).fit(sample)
                columns.append(pca(sample))
        widths = [part.shape[1] for part in columns[1:]]
        self.sources_ = np.append(self.plain_, np.repeat([*self.outlines_], widths)).astype(int)
        values = np.hstack(columns)
        if any(group.kind == "vector" for group in groups) and len(rows) >= MIN_ROWS:
            values = values[1::2]  # the rows that shaped no Gaussian
        self.edges_ = np.sort(values, axis=0)[np.arange(1, N_BINS) * len(values) // N_BINS]
        self.shares_, self.n_rows_ = self._count(values) / len(values), len(values)

        if len(self.numbers_) > 1 and len(rows) >= MIN_ROWS:
            scale = summarize(sample, self.numbers_).standardized()
            self.outlines_[TOGETHER] = ProbabilisticPCA(scale).fit(sample)
        return self

    def compare(self, matrix: Matrix, X: Rows | None = None) -> tuple[dict[int, Array], Array]:
        """By feature, which new rows are unlike; and their counts, to set against `shares_`."""
        numbers = dense(matrix[:, self.numbers_])
        is_outside = (numbers < self.low_) | (numbers > self.high_)
        masks = dict(zip(self.numbers_.tolist(), is_outside.T, strict=True))
        columns = [dense(matrix[:, self.plain_])]
        for feature, model in self.outlines_.items():
            if isinstance(model, Vocabulary):
                measures = model(column_named(X, model.name))
            else:
                measures = model(matrix)
            masks[feature] = measures[:, -1] > model.limit_
            if feature != TOGETHER:
                columns.append(measures)
        return masks, self._count(np.hstack(columns))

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


def _date_features(encoder: TableEncoder | None) -> Array:
    """The features that come from dates, in which new rows differ by nature."""
    if encoder is None:
        return np.arange(0)
    kinds = encoder.kinds_
    return np.flatnonzero([kinds[name] == ColumnKind.DATE for name in encoder.sources_])


def _features(groups: list[ColumnGroup], *kinds: str) -> Array:
    return np.array([j for g in groups if g.kind in kinds for j in range(g.start, g.stop)], int)


class ProbabilisticPCA(Storable, tag="encoding.Ellipsoid"):
    """A Gaussian with a few axes around the rows of some columns."""

    _stored = ("center_", "axes_", "variances_", "noise_", "limit_")

    def __init__(self, scale: Scale) -> None:
        self.scale = scale

    def fit(self, X: Matrix) -> Self:
        """Half of the rows give the shape, and the others say how far off new rows may lie."""
        rows = self.scale(X[::2])
        self.center_ = rows.mean(axis=0)
        rows -= self.center_
        n_axes = min(N_AXES, rows.shape[1], len(rows) // 5)
        _, strengths, axes = randomized_svd(rows, n_axes, n_iter=1, random_state=0)
        total, variances = squared_norms(rows).mean(), strengths**2 / len(rows)
        floor = 0.01 * total / rows.shape[1] + 1e-12  # an exact relation may be broken by rounding
        self.axes_, self.variances_ = axes.T, variances + floor
        self.noise_ = float((total - variances.sum()) / max(rows.shape[1] - n_axes, 1) + floor)
        self.limit_ = FAR * float(np.quantile(self(X[1::2])[:, -1], 1 - TAIL))
        return self

    def __call__(self, X: Matrix) -> Array:
        """The rows along the first axes and, last, their squared Mahalanobis distance."""
        rows = self.scale(X) - self.center_
        along = rows @ self.axes_
        across = (squared_norms(rows) - squared_norms(along)).clip(0) / self.noise_
        return np.column_stack(
            [along[:, :N_COUNTED_AXES], along**2 @ (1 / self.variances_) + across]
        )


class Vocabulary(Storable, tag="encoding.Vocabulary"):
    """How many texts have each word. It holds the words' hashes, and no text."""

    _stored = ("counts_", "usual_", "limit_")

    def __init__(self, name: str) -> None:
        self.name = name

    def fit(self, texts: Cells) -> Self:
        """Each text is measured against the others, as a new one will be."""
        words = _words(texts)
        counts = np.bincount(words.indices, minlength=words.shape[1])
        self.counts_ = sp.csr_array(counts[None].astype(np.int32))
        self.usual_ = float(np.sum(-np.log(counts[words.indices])) / max(words.nnz, 1))
        self.limit_ = float(np.quantile(self(texts, is_fitted=True), 1 - TAIL))
        return self

    def __call__(self, texts: Cells, is_fitted: bool = False) -> Array:
        """How rare each text's words are on average, as one column."""
        words = _words(texts)
        lengths = np.diff(words.indptr)
        words.data = -np.log1p(self.counts_.toarray()[0, words.indices] - is_fitted)
        totals = words.sum(axis=1) + PRIOR_WORDS * self.usual_
        return (totals / (lengths + PRIOR_WORDS)).round(6)[:, None]


def _words(texts: Cells) -> sp.csr_array:
    from sklearn.feature_extraction.text import HashingVectorizer

    starts = pc.utf8_slice_codeunits(to_text(texts).fill_null(""), 0, MAX_CHARACTERS)
    hasher = HashingVectorizer(token_pattern=_WORD, binary=True, norm=None, alternate_sign=False)
    return sp.csr_array(hasher.transform(starts.to_pylist()))
