"""Free text as character and word n-grams, weighted by TF-IDF and reduced by an SVD."""

import string
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.utils import murmurhash3_32
from sklearn.utils.extmath import randomized_svd

from semikernel.cells import Cells, distinct, tidy
from semikernel.core.linalg import unit_rows
from semikernel.core.progress import track
from semikernel.core.rows import sample_indices
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.encoding.columns.base import ColumnEncoder
from semikernel.encoding.kinds import ColumnKind

N_COMPONENTS = 100
#: The most frequent n-grams that are kept: of characters, and of words.
MAX_GRAMS, MAX_PHRASES = 20_000, 10_000
#: In fewer texts, the words that recur are mostly empty ones, so words count in proportion.
MIN_PHRASE_TEXTS = 900
MAX_FIT_ROWS = 10_000
#: Only the start of a longer text is read.
MAX_CHARACTERS = 10_000
_BLOCK_ROWS = 20_000
_N_HASHES, _PAIR_FACTOR = 2**20, 1_000_003


class TextColumn(ColumnEncoder, tag="encoding.TextColumn"):
    """Unit rows of up to 100 components. The model holds hashes of n-grams, and no text.

    The n-grams are of 1 to 4 characters within words (`grams_`), and of 1 or 2 words (`phrases_`).
    """

    kind = ColumnKind.TEXT
    group_kind = "text"
    _stored = ("grams_", "idf_", "phrases_", "phrase_idf_", "phrase_weight_", "components_")

    def fit(self, values: Cells) -> Self:
        texts = tidy(values).drop_null()
        tokens = _Tokens(texts.take(sample_indices(len(texts), MAX_FIT_ROWS, 0)))
        grams, phrases = tokens.grams(slice(None)), tokens.phrases()
        self.grams_, self.idf_ = _most_frequent(grams, MAX_GRAMS)
        self.phrases_, self.phrase_idf_ = _most_frequent(phrases, MAX_PHRASES)
        self.phrase_weight_ = min(len(texts) / MIN_PHRASE_TEXTS, 1.0)
        weighted = self._weigh(grams[:, self.grams_], phrases[:, self.phrases_])
        self.components_ = np.zeros((weighted.shape[1], 0), np.float32)
        if weighted.nnz:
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
        def project(start: int) -> Array:
            return unit_rows(self.ngrams(values.slice(start, _BLOCK_ROWS)) @ self.components_)

        starts = range(0, max(len(values), 1), _BLOCK_ROWS)
        blocks = thread_map(project, starts)
        return np.vstack(list(track(blocks, f"Reading the texts in {self.name}", len(starts))))

    def known(self, values: Cells, features: Array) -> Array:
        """The share of its words. Any letters have some known n-grams, so those tell nothing."""
        starts = range(0, max(len(values), 1), _BLOCK_ROWS)
        blocks = (_Tokens(tidy(values.slice(start, _BLOCK_ROWS))) for start in starts)
        return np.concatenate([tokens.share_among(self.phrases_) for tokens in blocks])

    def ngrams(self, values: Cells) -> sp.csr_array:
        """The sparse TF-IDF weights, of which the components are a summary."""
        tokens = _Tokens(tidy(values))
        return self._weigh(tokens.grams(self.grams_), tokens.phrases()[:, self.phrases_])

    @property
    def width(self) -> int:
        return self.components_.shape[1]

    def _weigh(self, grams: sp.csr_array, phrases: sp.csr_array) -> sp.csr_array:
        parts = _tf_idf(grams, self.idf_), self.phrase_weight_ * _tf_idf(phrases, self.phrase_idf_)
        return sp.hstack(parts, format="csr")


class _Tokens:
    """Texts as the numbers of their words, so that each distinct word is cut up only once."""

    def __init__(self, texts: Cells) -> None:
        starts = pc.utf8_slice_codeunits(texts.fill_null(""), 0, MAX_CHARACTERS)
        lists = pc.utf8_split_whitespace(starts)
        words, self.positions = distinct(pc.list_flatten(lists).cast(pa.large_string()))
        self.words = [*words.to_pylist(), ""]
        self.lengths = np.asarray(pc.list_value_length(lists))

    def grams(self, kept: Array | slice) -> sp.csr_array:
        """Counts of the character n-grams whose hashes are `kept`."""
        from sklearn.feature_extraction.text import HashingVectorizer

        hasher = HashingVectorizer(
            analyzer="char_wb",
            ngram_range=(1, 4),
            norm=None,
            alternate_sign=False,
            dtype=np.float32,
        )
        in_words = sp.csr_array(hasher.transform(self.words))[:, kept]
        return self._counts(self.positions, len(self.words)) @ in_words

    def phrases(self) -> sp.csr_array:
        """Counts of words and of pairs of words, by their hashes."""
        hashes = self._hashes()[self.positions]
        earlier = np.roll(hashes, 1)
        # A text's first word pairs with its start: "why" there says more than elsewhere.
        earlier[(np.cumsum(self.lengths) - self.lengths)[self.lengths > 0]] = 1
        pairs = np.column_stack([hashes, hashes + _PAIR_FACTOR * earlier]) % _N_HASHES
        counts = self._counts(pairs.ravel(), _N_HASHES, per_word=2)
        counts.sum_duplicates()
        return counts

    def share_among(self, phrases: Array) -> Array:
        """For each text, the share of its words whose hashes are among these."""
        is_among = np.isin(self._hashes() % _N_HASHES, phrases)
        return self._counts(self.positions, len(self.words)) @ is_among / self.lengths.clip(1)

    def _hashes(self) -> Array:
        bare = (word.lower().strip(string.punctuation) or word for word in self.words)
        return np.array([murmurhash3_32(word, positive=True) for word in bare])

    def _counts(self, columns: Array, width: int, per_word: int = 1) -> sp.csr_array:
        starts = per_word * np.concatenate([[0], np.cumsum(self.lengths)]).astype(np.int32)
        parts = np.ones(len(columns), np.float32), columns.astype(np.int32), starts
        return sp.csr_array(parts, shape=(len(self.lengths), width))


def _most_frequent(counts: sp.csr_array, most: int) -> tuple[Array, Array]:
    """The columns that two or more texts share, and their inverse document frequencies."""
    frequencies = np.bincount(counts.indices)
    shared = np.flatnonzero(frequencies >= 2)
    kept = np.sort(shared[np.argsort(-frequencies[shared], kind="stable")[:most]])
    return kept, 1 + np.log((1 + counts.shape[0]) / (1 + frequencies[kept]))


def _tf_idf(counts: sp.csr_array, idf: Array) -> sp.csr_array:
    from sklearn.preprocessing import normalize

    counts.sort_indices()  # so that a text's sums do not depend on the other texts
    counts.data = (1 + np.log(counts.data)) * idf.astype(np.float32)[counts.indices]
    return normalize(counts, copy=False) if counts.nnz else counts
