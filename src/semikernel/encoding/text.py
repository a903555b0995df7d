"""Free text as character 1–4-grams within words, weighted by TF-IDF and reduced by an SVD."""

from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from semikernel.core.linalg import unit_rows
from semikernel.core.progress import track
from semikernel.core.rows import sample_indices
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Matrix
from semikernel.encoding.cells import Cells, distinct, tidy
from semikernel.encoding.columns import Column

N_COMPONENTS = 100
MAX_GRAMS = 20_000
MAX_FIT_ROWS = 10_000
#: Only the start of a longer text is read.
MAX_CHARACTERS = 10_000
_BLOCK_ROWS = 20_000

_HASHER = HashingVectorizer(
    analyzer="char_wb", ngram_range=(1, 4), norm=None, alternate_sign=False, dtype=np.float32
)


class TextColumn(Column):
    """Unit rows of up to 100 components. The model holds hashes of n-grams, and no text."""

    kind = "text"
    group_kind = "text"
    _stored = ("grams_", "idf_", "components_")

    def fit(self, values: Cells) -> Self:
        texts = tidy(values).drop_null()
        words, grams = _words_and_grams(texts.take(sample_indices(len(texts), MAX_FIT_ROWS, 0)))
        counts = words @ grams
        frequencies = np.bincount(counts.indices)
        shared = np.flatnonzero(frequencies >= 2)
        self.grams_ = np.sort(shared[np.argsort(-frequencies[shared], kind="stable")[:MAX_GRAMS]])
        self.idf_ = 1 + np.log((1 + counts.shape[0]) / (1 + frequencies[self.grams_]))
        self.components_ = np.zeros((len(self.grams_), 0), np.float32)
        if len(self.grams_):
            weighted = self._weigh(counts[:, self.grams_])
            _, strengths, directions = randomized_svd(
                weighted, N_COMPONENTS, n_iter=2, random_state=0
            )
            # Weak directions are mostly noise, so each counts by its strength. The strength of the
            # first comes from what all texts share.
            emphasis = strengths[strengths > 1e-4 * strengths[0]]
            emphasis[0] = emphasis[:2].min()
            self.components_ = np.ascontiguousarray(directions[: len(emphasis)].T * emphasis)
        return self

    def encode(self, values: Cells) -> Array:
        starts = range(0, max(len(values), 1), _BLOCK_ROWS)
        blocks = thread_map(lambda start: self._project(values.slice(start, _BLOCK_ROWS)), starts)
        return np.vstack(list(track(blocks, f"Reading the texts in {self.name}", len(starts))))

    @property
    def width(self) -> int:
        return self.components_.shape[1]

    def _project(self, texts: Cells) -> Array:
        words, grams = _words_and_grams(tidy(texts))
        return unit_rows(self._weigh(words @ grams[:, self.grams_]) @ self.components_)

    def _weigh(self, counts: Matrix) -> Matrix:
        counts.sort_indices()  # so that a text's sums do not depend on the other texts
        counts.data = (1 + np.log(counts.data)) * self.idf_.astype(np.float32)[counts.indices]
        return normalize(counts, copy=False)


def _words_and_grams(texts: Cells) -> tuple[Matrix, Matrix]:
    """Counts of words in texts and of n-grams in words: each distinct word is cut up only once."""
    lists = pc.utf8_split_whitespace(
        pc.utf8_slice_codeunits(texts.fill_null(""), 0, MAX_CHARACTERS)
    )
    words, positions = distinct(pc.list_flatten(lists).cast(pa.large_string()))
    starts = np.concatenate([[0], np.cumsum(pc.list_value_length(lists))]).astype(np.int32)
    ones = np.ones(len(positions), np.float32)
    counts = sp.csr_array((ones, positions, starts), shape=(len(texts), len(words) + 1))
    return counts, sp.csr_array(_HASHER.transform([*words.to_pylist(), ""]))
