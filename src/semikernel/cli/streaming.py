"""Labeling a table batch by batch: predict, then learn."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.cli.annotations import without_annotations
from semikernel.cli.options import Columns, LabelSpelling, Predictions
from semikernel.cli.predictions import PredictionColumns
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError
from semikernel.core.types import Array
from semikernel.encoding import TableEncoder, TableModel
from semikernel.encoding.cells import to_numbers
from semikernel.io.tables import Table
from semikernel.spectral import IncrementalMSSKSC


class StreamLabeler:
    """Goes on with `model`, or starts one on the first batch."""

    def __init__(
        self,
        model: Any,
        target: str,
        spelling: LabelSpelling,
        columns: Columns,
        seed: int,
        new_clusters: bool,
    ) -> None:
        self.model, self.target, self.columns = model, target, columns
        self.seed, self.new_clusters = seed, new_clusters
        self.reader = spelling.reader(target, model.classes_.tolist() if model else ())
        if model and self.reader.key(model.label_encoder_.name_) != self.reader.key(target):
            raise InputError(
                f"The checkpoint predicts {model.label_encoder_.name_!r}, not {target!r}. "
                "Change --target, or give --model another name."
            )
        self.n_rows = self.n_labeled = self.n_tested = self.n_right = 0
        self.predicted: Counter[Any] = Counter()

    def label(self, chunk: Table) -> dict[str, Any]:
        """The columns to add to `chunk`, from which the model then learns."""
        has_labels = self.model is None or chunk.has(self.target)
        self.target = chunk.find(self.target) if has_labels else self.target
        y = self.reader.read(chunk.cells[self.target] if has_labels else pa.nulls(len(chunk)))
        frame, is_labeled = chunk.features(self.target), pd.notna(y)
        if self.model is None:
            estimator = IncrementalMSSKSC(unlabeled=None, random_state=self.seed)
            kinds = without_annotations(self.columns.kinds(list(frame)), frame, is_labeled)
            self.model = TableModel.from_fitted(_fit_encoder(frame, kinds), estimator)
        X, estimator = self.model.encoder_.transform(frame), self.model.estimator_
        answers = self._answers(X)
        estimator.partial_fit(X, pd.Series(y, name=self.target, dtype=object))
        if answers is not None:
            self.n_tested += int(is_labeled.sum())
            self.n_right += int(np.sum(estimator.classes_[answers[0].argmax(axis=1)] == y))
        self.n_rows, self.n_labeled = self.n_rows + len(y), self.n_labeled + int(is_labeled.sum())
        return self._added(answers or self._answers(X), y)

    def describe(self, summary: Summary) -> None:
        summary.add_rows(self.n_rows, self.n_labeled)
        summary.add_columns(self.model.encoder_)
        summary.add_counts("Predicted", "predicted", self.predicted)
        if self.n_tested:
            accuracy = self.n_right / self.n_tested
            line = (
                f"{accuracy:.1%} on {self.n_tested:,} labels, each predicted before it was learned"
            )
            summary.add("Accuracy", line, accuracy=accuracy)
        if n := self.model.monitor_.n_opened_:
            summary.add("Clusters", f"{n:,} opened so far, away from all classes", new_clusters=n)

    def _answers(self, X: Array) -> tuple[Array, Array | None] | None:
        """Probabilities and new clusters; none while there are not two classes to tell apart."""
        estimator = self.model.estimator_
        if len(getattr(estimator, "classes_", ())) < 2:
            return None
        return estimator.predict_proba(X), estimator.new_cluster(X) if self.new_clusters else None

    def _added(self, answers: tuple[Array, Any] | None, y: Array) -> dict[str, Any]:
        if answers is None:
            confidence = np.where(pd.notna(y), 1, np.nan)
            added = {f"{self.target}_predicted": y, f"{self.target}_confidence": confidence}
            clusters = np.zeros(len(y), int)
        else:
            probabilities, clusters = answers
            classes = self.model.classes_  # with those that this batch has brought
            columns = PredictionColumns(self.target, classes, Predictions())
            missing = np.zeros((len(y), len(classes) - probabilities.shape[1]))
            added = columns.of(np.hstack([probabilities, missing]), y)
            self.predicted.update(columns.counts)
        if self.new_clusters:
            added[f"{self.target}_new_cluster"] = pa.array(clusters, mask=clusters <= 0)
        return added


def warmed_up(chunks: Iterator[Table], n: int) -> Iterator[Table]:
    """The same rows, with at least `n` in the first chunk."""
    first: list[Table] = []
    while sum(map(len, first)) < n and (chunk := next(chunks, None)):
        first.append(chunk)
    yield Table.join(first)
    yield from chunks


def _fit_encoder(frame: pd.DataFrame, kinds: dict[str, Any]) -> TableEncoder:
    """An encoder that also keeps the numbers that have not varied yet, as they may later."""
    encoder = TableEncoder(kinds).fit(frame)
    for name in [name for name, why in encoder.set_aside_.items() if why == "constant"]:
        numbers = to_numbers(pa.array(frame[name]))
        if np.isfinite(numbers).all():
            frame = frame.assign(**{name: np.r_[2 * abs(numbers[0]) + 1, numbers[1:]]})
    encoder.fit(frame).dtype_ = "float64"  # later numbers may have more digits
    return encoder
