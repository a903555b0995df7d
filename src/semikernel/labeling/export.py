"""Writing a loop's table with a prediction for each row, its model and its report."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.auto import SemiKernelClassifier
from semikernel.auto.out_of_core import for_chunks
from semikernel.core.errors import InputError
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.progress import step
from semikernel.core.sources import spread, within
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.evaluation import Acceptance, Assessment
from semikernel.evaluation.clusters import Group
from semikernel.evaluation.explanations import Reasons
from semikernel.io.models import save
from semikernel.io.sources import WorkerSource
from semikernel.io.tables import Table, check_output
from semikernel.io.tables.output import Added
from semikernel.labeling import arguments
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.label_columns import LabelColumns
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import PredictionOptions
from semikernel.labeling.outputs import check_outputs, folder_output, table_output, write_all
from semikernel.labeling.pool import Pool
from semikernel.labeling.predictions import PredictionColumns
from semikernel.labeling.rounds import DefaultRound, Round
from semikernel.targets import ClassTarget

#: Rows to label next that the report lists.
_N_NEXT_ROWS = 20


@dataclass(frozen=True)
class Labeled:
    """What `label` and `export` did. `predictions` counts the rows of each predicted class.

    Rows are numbered by their place among those of `data`, which are the rows in memory.
    """

    data: Pool
    labels: Labels
    model: Any
    predictions: PredictionColumns
    assessment: Assessment | None
    written: list[Path]
    acceptance: Acceptance | None
    reasons: Reasons | None = None
    new_classes: list[Group] | None = None


@with_option_keywords
def export(
    loop: Loop,
    output: File | None = None,
    *,
    model: File | None = None,
    report: File | None = None,
    max_error: float | None = None,
    estimate: bool = True,
    overwrite: bool = False,
    added: PredictionOptions,
) -> Labeled:
    """Write a loop's table with a prediction for each row and, if asked, its model and report.

    Parameters
    ----------
    output, model, report
        The files to write. The table of data.csv goes to data_labeled.csv by default.
    max_error
        Give a class only to the rows that `LabelingLoop.accept` accepts at this bound.
    estimate
        Whether to assess the result, which takes a few more fits.
    overwrite
        Allow replacing an input, or a file that was not named.
    added
        The fields of `PredictionOptions`, each as a keyword.
    """
    pool = loop.pool
    if loop.data is None and loop.subsample:
        raise InputError("These rows are beyond memory. Write `loop.model.transduction_` instead.")
    if output is None and loop.data is None:
        raise InputError("This loop has no file to write beside. Name one with `output=`.")
    if (report or added.novelty) and not isinstance(loop.estimator, SemiKernelClassifier):
        raise InputError('`report=` and `novelty=True` need `method="auto"`.')
    if model and not isinstance(loop.estimator, Storable):
        raise InputError("`model=` saves only semikernel's own classifiers. Use joblib.dump.")
    is_folder = isinstance(pool.chunks, WorkerSource)
    output = checked_output(output, pool.file, [model, report], pool.inputs, overwrite, is_folder)
    # What stands in the way should not wait for the fit.
    arguments.require_two_classes(loop.labels, pool.target)
    PredictionColumns(pool.target, ClassTarget(loop.classes), added, max_error)
    check_output(output, pool.table, pool.subsample.n_rows)

    fitted = loop.fit()
    pool, accepted = fitted.pool, None
    columns = PredictionColumns(pool.target, fitted.target, added, max_error)
    if max_error is not None:
        accepted = loop.auditor(fitted.all_labels, fitted.features).accept(max_error)

    def write_table() -> None:
        for counted in pool.chunks.write(output, ChunkLabeler(fitted, columns, accepted)):
            columns.add(counted)

    write_all(write_table, lambda: save(fitted.model, model) if model else None)
    assessment = fitted.assess() if estimate or report else None
    reasons = new_classes = None
    if assessment and isinstance(fitted, DefaultRound):
        reasons, new_classes = fitted.reasons, fitted.new_classes
        if report:
            with step("Writing the report"):
                _write_report(Path(report), loop, fitted, assessment, accepted)
    return Labeled(
        data=pool,
        labels=fitted.all_labels.at(pool.subsample.positions),
        model=fitted.model,
        predictions=columns,
        assessment=assessment,
        written=paths(output, model, report),
        acceptance=accepted,
        reasons=reasons,
        new_classes=new_classes,
    )


def checked_output(
    output: File | None,
    file: File,
    others: list[File | None],
    inputs: Iterable[File],
    overwrite: bool,
    is_folder: bool,
) -> Path:
    """The table or folder to write, once it and the `others` have been checked."""
    if is_folder:
        check_outputs(others, inputs, overwrite)
        return folder_output(output, file, overwrite)
    table = table_output(output, file, "labeled", overwrite)
    check_outputs([table, *others], inputs, overwrite)
    return table


class ChunkLabeler:
    """Gives a chunk's added columns and their counts, in this process or on a worker.

    It keeps only what that takes, since it may be sent to each worker.
    """

    def __init__(
        self, fitted: Round, columns: PredictionColumns, accepted: Acceptance | None
    ) -> None:
        pool = fitted.pool
        labels = fitted.all_labels.at(pool.subsample.positions)
        self.columns, self.accepted = columns, accepted
        self.positions, self.is_unreadable = pool.subsample.positions, pool.is_unreadable
        self.y, self.class_names = labels.y, [*map(str, fitted.labels.classes)]
        self.rejected = {int(self.positions[row]): no for row, no in labels.rejected.items()}
        own = pool.log.start.at(self.positions).y
        self.label_columns = LabelColumns.of(pool.table, pool.target, self.positions, own, labels)
        self.model = self.probabilities = self.novelty = None
        if pool.subsample.is_whole and not isinstance(pool.chunks, WorkerSource):
            self.probabilities = fitted.probabilities()
            self.novelty = fitted.model.novelty_ if columns.novelty else None
        else:
            self.model = for_chunks(fitted.model)

    def __call__(self, start: int, chunk: Table) -> tuple[Added, PredictionColumns]:
        n, columns = len(chunk), self.columns.blank()
        frame = None if self.model is None else chunk.features()
        probabilities, novelty = self._answers(slice(start, start + n), frame)
        probabilities, is_accepted = np.array(probabilities, float), np.zeros(n, bool)
        # The guarantee is for the answers of the model that the audit tested.
        for rows, tested in self._accepted(start, n, frame):
            probabilities[rows], is_accepted[rows] = tested, True
        given = spread(self.y, self.positions, start, n, None)
        skipped = spread(self.is_unreadable, self.positions, start, n, False)
        self._rule_out(start, probabilities)
        readable = given.copy()
        readable[skipped] = None
        added = columns.of(probabilities, readable, novelty, skipped, is_accepted)
        if (is_kept := skipped & pd.notna(given)).any():  # its class may be unknown to the model
            predicted, confidence = (f"{columns.name}_{n}" for n in ("predicted", "confidence"))
            added[predicted] = pc.if_else(is_kept, pa.array(given), added[predicted])
            added[confidence] = np.where(is_kept, 1.0, added[confidence])
        if self.label_columns:
            added = self.label_columns.added_to(start, chunk, added)
        return added, columns

    def _answers(self, rows: slice, frame: Any) -> tuple[Array, Array | None]:
        """The probabilities of a chunk's rows, and their novelty if it is wanted."""
        if self.model is not None:
            novelty = self.model.novelty(frame) if self.columns.novelty else None
            return self.model.predict_proba(frame), novelty
        assert self.probabilities is not None
        return self.probabilities[rows], None if self.novelty is None else self.novelty[rows]

    def _rule_out(self, start: int, probabilities: Array) -> None:
        """No row gets a class that someone has said it is not."""
        for position, classes in self.rejected.items():
            is_left = ~np.isin(self.class_names, [*map(str, classes)])
            if 0 <= (row := position - start) < len(probabilities) and is_left.any():
                left = (probabilities[row] + np.finfo(float).tiny) * is_left
                probabilities[row] = left / left.sum()

    def _accepted(self, start: int, n: int, frame: Any) -> list[tuple[Array, Array]]:
        if not (accepted := self.accepted):
            return []
        order = np.argsort(accepted.rows)
        span, rows = within(self.positions[accepted.rows[order]], start, n)
        held = rows, accepted.probabilities[order[span]]
        return [held, accepted.outside.accepted(start, frame)] if accepted.outside else [held]


def _write_report(
    path: Path,
    loop: Loop,
    fitted: DefaultRound,
    assessment: Assessment,
    accepted: Acceptance | None,
) -> None:
    from semikernel.report import write_report  # matplotlib takes a while to load

    pool, next_rows = fitted.pool, loop.suggest(_N_NEXT_ROWS, remember=False)
    write_report(
        path,
        fitted.model,
        pool.X,
        fitted.labels.y,
        assessment,
        acceptance=accepted,
        reasons=fitted.reasons,
        new_classes=fitted.new_classes,
        next_rows=pool.subsample.positions.searchsorted(next_rows),
        table=pool.shown_cells(fitted.model.encoder_),
        images=pool.image_paths,
        title=pool.file.name,
        n_rows=pool.subsample.n_rows,
    )
