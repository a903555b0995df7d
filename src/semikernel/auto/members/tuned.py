"""A text encoder that is tuned on the labels."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from semikernel.auto.index import EncodedRows
from semikernel.auto.labeled_set import LabeledSet
from semikernel.auto.members.base import Member
from semikernel.core.labels import UNLABELED
from semikernel.core.types import Array
from semikernel.encoding.columns.vectors import contents

#: Tuning takes this many labels at most, unless the inducing points are more.
MAX_LABELS = 2000
#: The rows from which it draws unlabeled texts.
N_CANDIDATES = 4000


class TunedText(Member, tag="auto.TunedText"):
    """The class scores of `embedder`, an `embedding.TextEmbedder`, once tuned on the text `column`.

    Its vectors have seen the labels, so they enter no view, graph or metric. The held-out scores
    come from copies of the encoder that were tuned without them.
    """

    needs_classes = True
    is_threaded = True
    is_wide = True
    _stored = ("embedder_", "n_classes_")

    def __init__(self, odds: float, column: str, embedder: Any, seed: int) -> None:
        self.odds = odds
        self.column = column
        self.embedder = embedder
        self.seed = seed
        self.name = f"tuned encoder of column {column}"

    def among(self, rows: EncodedRows, order: Array) -> Self:
        """Draw unlabeled texts from the first of `rows` in this `order`."""
        self._candidates = self._texts(rows[order[:N_CANDIDATES]])
        return self

    def fit(self, labels: LabeledSet) -> Self:
        n = max(MAX_LABELS, labels.n_inducing)
        texts, codes = self._texts(labels.rows[:n]), labels.codes[:n]
        self.held_out_ = np.zeros((labels.n_inducing, labels.n_outputs))
        self.embedder_, self.n_classes_ = None, labels.n_outputs
        if len(set(codes[texts.astype(bool)])) < 2:
            return self
        unlabeled = self._candidates[~labels.is_labeled_node[:N_CANDIDATES]]
        self.embedder_ = clone(self.embedder).set_params(
            tune=True, unlabeled=UNLABELED, random_state=self.seed
        )
        self.embedder_.fit(np.append(texts, unlabeled), [*codes, *[UNLABELED] * len(unlabeled)])
        held_out = self.embedder_.held_out_scores_[: labels.n_inducing]
        self.held_out_[:, self.embedder_.classes_] = held_out
        return self

    def scores(self, rows: EncodedRows) -> Array:
        scores = np.zeros((len(rows), self.n_classes_))
        if self.embedder_ is not None:
            scores[:, self.embedder_.classes_] = self.embedder_.class_scores(self._texts(rows))
        return scores

    def _texts(self, rows: EncodedRows) -> Array:
        return contents(rows.cells(self.column))
