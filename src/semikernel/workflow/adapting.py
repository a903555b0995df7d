"""Labeling one table with the labels of another."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.core.progress import step
from semikernel.core.types import File
from semikernel.encoding import TableModel
from semikernel.encoding.profile import RowProfile
from semikernel.io.models import save
from semikernel.io.tables import check_output, write_table
from semikernel.labeling.devices import place
from semikernel.labeling.methods import Method
from semikernel.labeling.outputs import check_outputs, paths, table_output
from semikernel.labeling.predictions import PredictionColumns
from semikernel.workflow.domains import Domains

_METHODS = {
    "rspkcca": Method("adaptation", "RSPKCCA"),
    "neural": Method("neural", "CrossDomainClassifier"),
}


@dataclass(frozen=True)
class Adapted:
    """`model` labels more rows like the target's; `model.transduction_` has the target's own."""

    data: Domains
    model: TableModel
    predictions: PredictionColumns
    written: list[Path]


def adapt(
    source: File,
    file: File,
    target: str,
    output: File | None = None,
    *,
    key: str | None = None,
    model: File | None = None,
    method: str = "rspkcca",
    min_confidence: float = 0.0,
    probabilities: bool = False,
    overwrite: bool = False,
    random_state: int = 0,
    **settings: Any,
) -> Adapted:
    """Label `file` with the labels of `source`, as `semikernel adapt` does.

    Rows with one value in the column `key` are a pair. For the other `settings`, see `Dataset`.
    """
    if method not in _METHODS:
        raise InputError(f"`method=` is {' or '.join(_METHODS)}, not {method!r}.")
    output = table_output(output, file, "labeled", overwrite)
    check_outputs([output, model], [source, file], overwrite)
    estimator = _METHODS[method].estimator(random_state)
    place(estimator, settings)
    data = Domains(source, file, target, key, **settings)
    added = PredictionColumns(data.target, data.classes, min_confidence, probabilities)
    check_output(output, data.table)
    if method == "rspkcca" and not data.shares_columns:
        estimator.set_params(shared_columns=False)
    with step("Adapting"):
        estimator.fit(
            data.X, data.y, X_source=data.X_source, y_source=data.y_source, pairs=data.pairs
        )
    answers = added.of(estimator.label_distributions_, data.y, skipped=data.is_unreadable)
    write_table(output, data.table, answers)
    estimator.label_encoder_.name_ = data.target
    fitted = TableModel.from_fitted(
        data.encoder, estimator, RowProfile().fit(data.X, data.encoder, data.frame)
    )
    if model:
        save(fitted, model)
    return Adapted(data, fitted, added, paths(output, model))
