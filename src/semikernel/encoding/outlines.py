"""Outlines of a column of many features: each measures new rows, and knows how far is too far."""

from typing import Self

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from semikernel.core.distances import squared_norms
from semikernel.core.scaling import Scale
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix
from semikernel.encoding.cells import Cells, to_text
from semikernel.encoding.text import hashed

#: The share of held-out rows that may lie beyond a limit, before its margin is added.
TAIL = 0.01
#: Axes of an ellipsoid, and those along which rows are counted.
N_AXES, N_COUNTED_AXES = 30, 6
#: A row is far off at this multiple of the squared distance that `TAIL` of the rows exceed.
FAR = 1.3
#: The start of a text tells its language and subject.
MAX_CHARACTERS = 400
#: A text is taken to have so many average words as well, so that a short one claims little.
PRIOR_WORDS = 3

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+"


class Ellipsoid(Storable, tag="encoding.Ellipsoid"):
    """A Gaussian with a few axes around the rows of some columns (probabilistic PCA)."""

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


def _words(texts: Cells) -> Matrix:
    starts = pc.utf8_slice_codeunits(to_text(texts).fill_null(""), 0, MAX_CHARACTERS)
    return sp.csr_array(hashed(starts.to_pylist(), token_pattern=_WORD, binary=True))
