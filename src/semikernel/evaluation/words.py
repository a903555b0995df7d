"""The words that go with each class."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from semikernel.core.types import Array

WORD = re.compile(r"\w+(?:['’]\w+)*")
#: Only the start of a longer text is searched.
MAX_CHARACTERS = 3000
#: A word is taken to stand in so many average rows as well, so that a rare one claims little.
PRIOR_ROWS = 5
#: How much a word's frequency counts beside how sure a sign it is. At 0.5, "the" would lead.
FREQUENCY_POWER = 0.25
#: Words of one text that are left out in turn.
MAX_TRIED = 40


class ClassWords:
    """How much each word raises each class's probability, over `texts`."""

    def __init__(self, texts: Sequence[str], probabilities: Array) -> None:
        found = [words_in(text) for text in texts]
        codes, self.words = pd.factorize(pd.Index([word for words in found for word in words]))
        starts = np.cumsum([0, *map(len, found)])
        has = sp.csr_array((np.ones(len(codes)), codes, starts), (len(texts), len(self.words)))
        self._has, self._excess = has.T, probabilities - probabilities.mean(axis=0)
        counts = np.bincount(codes, minlength=len(self.words))
        self._weights = (counts > 1) * counts**FREQUENCY_POWER / (counts + PRIOR_ROWS)

    def scores(self, code: int) -> Array:
        return self._weights * (self._has @ self._excess[:, code])

    def best(self, code: int, n: int) -> list[str]:
        scores = self.scores(code)
        best = np.argsort(-scores, kind="stable")[:n]
        return self.words[best[scores[best] > 0]].tolist()

    def worth_trying(self, text: str, code: int) -> list[str]:
        """The words of a text; of a long one, those that say most for or against a class."""
        words = words_in(text)
        scores = np.append(np.abs(self.scores(code)), 0)[self.words.get_indexer(words)]
        return [words[i] for i in np.argsort(-scores, kind="stable")[:MAX_TRIED]]


def words_in(text: str) -> list[str]:
    """The different words of a text, in lower case."""
    return list(dict.fromkeys(word.lower() for word in WORD.findall(text[:MAX_CHARACTERS])))


def without_word(text: str, word: str) -> str:
    return WORD.sub(lambda found: "" if found[0].lower() == word else found[0], text)
