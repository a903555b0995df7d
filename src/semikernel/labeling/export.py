"""Labeling every row of a file, and writing the table, the model and the report."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from semikernel.auto.out_of_core import for_pieces
from semikernel.core.errors import InputError
from semikernel.core.progress import step
from semikernel.core.types import File
from semikernel.encoding import TableModel
from semikernel.evaluation import Acceptance, Assessment, assess
from semikernel.evaluation.groups import Group
from semikernel.evaluation.reasons import Reasons
from semikernel.io.models import save
from semikernel.io.tables import check_output
from semikernel.labeling import arguments, methods
from semikernel.labeling.accepting import auditor_of
from semikernel.labeling.answers import Answers
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.devices import place
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.exports import LabelColumns
from semikernel.labeling.loop import LabelingLoop, Round
from semikernel.labeling.outputs import (
    check_outputs,
    paths,
    required_target,
    table_output,
    write_all,
)
from semikernel.labeling.predictions import PredictionColumns
from semikernel.labeling.rows import InMemory, shown_cells
from semikernel.labeling.workers import WorkerChunks, folder_output, on_workers

#: Rows to label next that the report lists.
_N_NEXT_ROWS = 20


@dataclass(frozen=True)
class Labeled:
    """What `label` and `export` did. `predictions` counts the rows of each predicted class."""

    data: Dataset | InMemory
    labels: Labels
    model: Any
    predictions: PredictionColumns
    assessment: Assessment | None
    written: list[Path]
    acceptance: Acceptance | None
    reasons: Reasons | None = None
    new_classes: list[Group] | None = None


def label(
    file: File,
    target: str | None = None,
    output: File | None = None,
    *,
    model: File | None = None,
    report: File | None = None,
    method: str = "auto",
    min_confidence: float = 0.0,
    max_error: float | None = None,
    probabilities: bool = False,
    novelty: bool = False,
    class_weight: Any = None,
    class_shares: Any = None,
    estimate: bool = True,
    overwrite: bool = False,
    random_state: int = 0,
    dask: str | None = None,
    **settings: Any,
) -> Labeled:
    """Label every row of a table from the few that have a label, as `semikernel label` does.

    Of a large table only the labeled rows and a sample are held. With `dask`, the address of a
    scheduler, its workers read `file` and write the folder `output`, both of Parquet files.
    `settings` are those of `Dataset`, and the others are explained at `export`.
    """
    if dask is not None and (method != "auto" or settings.get("embed") or settings.get("features")):
        raise InputError('`dask=` needs `method="auto"`, without `embed=True` or `features=`.')
    output = _output(output, file, [model, report], [file], overwrite, dask is not None)
    target = required_target(target, file)
    classes = {"class_weight": class_weight, "class_shares": class_shares}
    added: dict[str, Any] = {"min_confidence": min_confidence, "probabilities": probabilities}
    added["max_error"] = max_error
    if method == "auto":
        with nullcontext() if dask is None else on_workers(dask, file) as workers:
            settings |= {"may_lack_target": False, "sample_seed": random_state, "workers": workers}
            loop = LabelingLoop.from_file(
                file, target, random_state=random_state, **classes, **settings
            )
            if loop.data is not None and not model and not report:
                loop.data.require_unlabeled()
            added |= {"novelty": novelty, "estimate": estimate, "overwrite": overwrite}
            return export(loop, output, model=model, report=report, **added)

    if report or novelty:
        raise InputError(f'`report=` and `novelty=True` need `method="auto"`, not {method}.')
    if settings.get("tune"):
        raise InputError(f'`tune=True` needs `method="auto"`, not {method}.')
    chosen = methods.find(method)
    estimator = chosen.estimator(random_state, **classes)
    place(estimator, settings)
    data = Dataset(
        file, target, sample_seed=random_state if chosen.is_bounded else None, **settings
    )
    check_outputs([output, model], data.inputs, overwrite)
    if not model:
        data.require_unlabeled()
    columns = _columns(output, data, data.labels, added)
    estimator = arguments.with_known_classes(estimator, data.labels.classes)
    fit = methods.fit(estimator, data, scratch=output.parent)
    accepted = None
    if max_error is not None:
        subsample = replace(
            data.subsample, source=methods.Features(data.subsample.source, fit.model.encoder_)
        )
        skipped = np.flatnonzero(data.is_unreadable)
        accepted = auditor_of(estimator, fit.rows, data.labels, skipped, subsample).accept(
            max_error
        )
        if accepted.outside:  # chunks come as frames
            outside = accepted.outside.wrapped(
                lambda tested: for_pieces(TableModel.from_fitted(fit.model.encoder_, tested, None))
            )
            accepted = replace(accepted, outside=outside)
    _write(output, model, data, data.log.labels, fit, columns, accepted)
    assessment = None
    if estimate:
        known: dict[str, Any] = {
            "origins": data.labels.origins,
            "groups": data.groups,
            "n_rows": data.subsample.n_rows,
        }
        assessment = assess(estimator, fit.rows, data.y, random_state=random_state, **known)
    return Labeled(
        data, data.log.labels, fit.model, columns, assessment, paths(output, model), accepted
    )


def export(
    loop: LabelingLoop,
    output: File | None = None,
    *,
    model: File | None = None,
    report: File | None = None,
    estimate: bool = True,
    overwrite: bool = False,
    **added: Any,
) -> Labeled:
    """Write a loop's table with a prediction for each row and, if asked, its model and report.

    Parameters
    ----------
    output, model, report
        The files to write. The table of data.csv goes to data_labeled.csv by default.
    estimate
        Whether to assess the result, which takes a few more fits.
    overwrite
        Allow replacing an input, or a file that was not named.
    added
        `min_confidence`, below which a row stays blank, or `max_error`, with which only the rows
        of `LabelingLoop.accept` get a class; `probabilities` and `novelty`, for more columns.
    """
    if loop.data is None and loop.subsample:
        raise InputError("These rows are beyond memory. Write `loop.model.transduction_` instead.")
    data = (
        InMemory(loop.X, loop.log.start, loop.target or "label") if loop.data is None else loop.data
    )
    if output is None and loop.data is None:
        raise InputError("This loop has no file to write beside. Name one with `output=`.")
    is_folder = isinstance(data.chunks, WorkerChunks)
    output = _output(output, data.file, [model, report], data.inputs, overwrite, is_folder)
    _columns(output, data, loop.labels, added)
    fitted = loop.fit()
    columns = _columns(output, data, fitted.labels, added)
    accepted = None
    if columns.max_error is not None:
        accepted = loop.auditor(fitted.all_labels).accept(columns.max_error)
    fit = methods.Fit(fitted.model, fitted.model)
    _write(output, model, data, fitted.all_labels, fit, columns, accepted)
    assessment = loop.assess_round(fitted) if estimate or report else None
    if report and assessment:
        with step("Writing the report"):
            _write_report(Path(report), loop, data, fitted, assessment, accepted)
    written = paths(output, model, report)
    reasons = loop.reasons(fitted) if assessment else None
    unreached = loop.new_classes(fitted) if assessment else None
    return Labeled(
        data,
        fitted.all_labels,
        fitted.model,
        columns,
        assessment,
        written,
        accepted,
        reasons,
        unreached,
    )


def _output(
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


def _columns(
    output: Path, data: Dataset | InMemory, labels: Labels, added: dict[str, Any]
) -> PredictionColumns:
    """The columns to add. What stands in their way should not wait for the fit."""
    arguments.require_two_classes(labels, data.target)
    columns = PredictionColumns(data.target, labels.classes, **added)
    check_output(output, data.table, data.subsample.n_rows)
    return columns


def _write(
    output: Path,
    model: File | None,
    data: Dataset | InMemory,
    labels: Labels,
    fit: methods.Fit,
    columns: PredictionColumns,
    accepted: Acceptance | None,
) -> None:
    positions = data.subsample.positions
    rejected = {int(positions[row]): classes for row, classes in labels.rejected.items()}
    beside = LabelColumns.of(data.table, data.target, positions, data.own_labels, labels)
    answers = Answers(columns, positions, labels.y, data.is_unreadable, accepted, rejected, beside)
    if data.subsample.is_whole and not isinstance(data.chunks, WorkerChunks):
        novelty = fit.estimator.novelty_ if columns.novelty else None
        answers = replace(answers, fitted=(fit.probabilities(), novelty))
    else:
        answers = replace(answers, model=for_pieces(fit.model))

    def write_table() -> None:
        for counted in data.chunks.write(output, answers):
            columns.add(counted)

    write_all(write_table, lambda: save(fit.model, model) if model else None)


def _write_report(
    path: Path,
    loop: LabelingLoop,
    data: Dataset | InMemory,
    fitted: Round,
    assessment: Assessment,
    accepted: Acceptance | None,
) -> None:
    from semikernel.report import write_report

    write_report(
        path,
        fitted.model,
        loop.X,
        fitted.labels.y,
        assessment,
        acceptance=accepted,
        reasons=loop.reasons(fitted),
        next_rows=loop.suggest(_N_NEXT_ROWS, remember=False),
        table=shown_cells(loop.X, fitted.model.encoder_, data.row_numbers),
        images=data.image_paths,
        title=data.file.name,
        n_rows=data.subsample.n_rows,
    )
