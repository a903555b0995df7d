"""Labeling a table batch by batch: predict, then learn."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.progress import track
from semikernel.core.types import Array
from semikernel.encoding import TableEncoder, TableModel
from semikernel.encoding.columns import EmbeddedColumn
from semikernel.io.tables import LabelReader, Table
from semikernel.labeling.dataset import label_reader
from semikernel.labeling.devices import move_to
from semikernel.labeling.labels import Labels
from semikernel.labeling.options import TableOptions
from semikernel.labeling.outputs import check_outputs
from semikernel.labeling.predictions import PredictionColumns
from semikernel.labeling.pretrained import unreadable_rows
from semikernel.labeling.schema import LabeledRows, prepare
from semikernel.spectral import IncrementalMSSKSC
from semikernel.targets import ClassTarget
from semikernel.workflow.streaming.journal import Journal


@dataclass
class Streamed:
    """The counts of one run.

    `n_skipped` rows were in the checkpoint already. `n_tested` labels were predicted before they
    were learned, `n_right` of them rightly. `predicted` counts the unlabeled rows of each class.
    """

    model: Any
    written: list[Path]
    n_skipped: int
    n_rows: int = 0
    n_labeled: int = 0
    n_tested: int = 0
    n_right: int = 0
    predicted: Counter[Any] = field(default_factory=Counter)


@with_option_keywords
def stream(
    file: File,
    target: str,
    output: File = "-",
    *,
    model: File | None = None,
    batch_size: int = 100,
    warm_up: int = 100,
    checkpoint_every: float = 5.0,
    new_clusters: bool = False,
    check_columns: bool = True,
    random_state: int = 0,
    options: TableOptions,
) -> Streamed:
    """Label rows as they arrive, as `semikernel stream` does. `model` is the checkpoint.

    The other options are those of `TableOptions`. A checkpoint has settled the columns.
    """
    file, output, checkpoint = Path(file), Path(output), Path(model) if model else None
    if min(batch_size, warm_up) < 1:
        raise InputError("`batch_size=` and `warm_up=` take at least 1.")
    if file.resolve() in [path.resolve() for path in paths(output, model) if str(path) != "-"]:
        raise InputError(f"{file} is the input. Write to another name.")
    check_outputs([output, model], [file])

    def new_model(frame: pd.DataFrame, y: Array) -> TableModel:
        schema = prepare([LabeledRows(frame, Labels.given(y), file)], options, target)
        encoder = TableEncoder(dict(schema.roles))
        estimator = IncrementalMSSKSC(unlabeled=None, random_state=random_state)
        return TableModel.from_fitted(encoder, estimator)

    with ExitStack() as stack:
        reading = replace(options, target=target)
        journal = Journal(file, reading, output, checkpoint, checkpoint_every, stack)
        result = Streamed(journal.model, paths(output, model), journal.input.start.rows)
        move_to(result.model, options.device)
        classes = getattr(result.model, "classes_", np.array([])).tolist()
        reader = label_reader(target, options, classes)
        labeler = _Labeler(result, file, reader, new_model, new_clusters, check_columns)
        for embedder in labeler.embedders.values() if options.embed else ():
            embedder.download()
        blocks = journal.input.blocks(batch_size, 0 if result.model else warm_up, bool(model))
        for chunk, may_grow in blocks if journal.is_piped else track(blocks, f"Labeling {file}"):
            size = batch_size if result.model else len(chunk)  # the first rows are one batch
            with nullcontext() if journal.input.is_stored else _uninterrupted():
                rows = labeler.read(chunk)  # it may be slow, but a pipe's rows come only once
                with _uninterrupted():
                    journal.is_saveable = False
                    journal.record(chunk, labeler.label(*rows, size), result.model, may_grow)
    return result


@dataclass
class _Labeler:
    """Goes on with the model of `result`, or starts one on the first batch."""

    result: Streamed
    file: Path
    reader: LabelReader
    new_model: Callable[[pd.DataFrame, Array], TableModel]
    new_clusters: bool
    check_columns: bool

    def __post_init__(self) -> None:
        self.target, key = self.reader.name, self.reader.key
        if (model := self.result.model) and key(model.label_encoder_.name_) != key(self.target):
            raise InputError(
                f"The checkpoint predicts {model.label_encoder_.name_!r}, not {self.target!r}. "
                "Change `target=`, or give `model=` another name."
            )

    @property
    def embedders(self) -> dict[str, Any]:
        encoders = getattr(self.result.model and self.result.model.encoder_, "encoders_", ())
        return {e.name: e.embedder_ for e in encoders if isinstance(e, EmbeddedColumn)}

    def read(self, chunk: Table) -> tuple[Array, Array, Array]:
        """The features and labels of some rows, and which of them name an unreadable image."""
        is_new = self.result.model is None
        has_labels = is_new or chunk.has(self.target)
        self.target = chunk.find(self.target) if has_labels else self.target
        y = self.reader.read(chunk.cells[self.target] if has_labels else pa.nulls(len(chunk)))
        frame = chunk.features(self.target)
        self.result.model = self.result.model or self.new_model(frame, y)
        encoder = self.result.model.encoder_
        is_unreadable = unreadable_rows(frame, self.file, self.embedders)
        X = encoder.set_params(check_columns=self.check_columns).partial_fit_transform(frame)
        if is_new:  # only now are its embedders fitted
            is_unreadable = unreadable_rows(frame, self.file, self.embedders)
        y[is_unreadable] = None
        return X, y, is_unreadable

    def label(self, X: Array, y: Array, is_unreadable: Array, batch_size: int) -> dict[str, Any]:
        """The columns to add to some rows, each batch of which is predicted and then learned."""
        answers, readable = [], np.flatnonzero(~is_unreadable)
        clusters, is_blank = np.zeros(len(y), int), pd.isna(y)
        for batch in np.split(
            readable, readable.searchsorted(range(batch_size, len(y), batch_size))
        ):
            if len(batch) and (answer := self._predict_and_learn(X[batch], y[batch])):
                answers.append((batch, answer[0]))
                clusters[batch], is_blank[batch] = answer[1], False
        self.result.n_rows += len(y)
        self.result.n_labeled += int(pd.notna(y).sum())
        if answers:
            target = ClassTarget(self.result.model.classes_)
            columns = PredictionColumns(self.target, target)
            probabilities = np.zeros((len(y), target.n_outputs))
            for batch, known in answers:  # later batches may have brought more classes
                probabilities[batch, : known.shape[1]] = known
            added = columns.of(probabilities, y, skipped=is_blank)
            self.result.predicted.update(columns.counts)
        else:
            confidence = np.where(is_blank, np.nan, 1)
            added = {f"{self.target}_predicted": y, f"{self.target}_confidence": confidence}
        if self.new_clusters:
            added[f"{self.target}_new_cluster"] = pa.array(clusters, mask=clusters <= 0)
        return added

    def _predict_and_learn(self, X: Array, y: Array) -> tuple[Array, Array | int] | None:
        """The batch that brings the second class can only be predicted after it was learned."""
        estimator, answer = self.result.model.estimator_, self._answer(X)
        estimator.partial_fit(X, pd.Series(y, name=self.target, dtype=object))
        if answer is None:
            return self._answer(X)
        self.result.n_tested += int(pd.notna(y).sum())
        self.result.n_right += int(np.sum(estimator.classes_[answer[0].argmax(axis=1)] == y))
        return answer

    def _answer(self, X: Array) -> tuple[Array, Array | int] | None:
        """Probabilities and new clusters; none while there are not two classes to tell apart."""
        estimator = self.result.model.estimator_
        if len(getattr(estimator, "classes_", ())) < 2:
            return None
        return estimator.predict_proba(X), estimator.new_cluster(X) if self.new_clusters else 0


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back one Ctrl-C or SIGTERM until the end, so that the batch is finished and saved."""
    is_main = threading.current_thread() is threading.main_thread()
    held: list[int] = []

    def hold(number: int, _: Any) -> None:
        if held:  # the user insists, as when nobody reads the output
            raise KeyboardInterrupt
        held.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, hold) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if held:
        signal.raise_signal(held[0])
