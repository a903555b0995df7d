"""Labeling one table with the labels of another."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from semikernel.adaptation import RSPKCCA
from semikernel.core.errors import InputError
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.progress import step
from semikernel.encoding import TableModel
from semikernel.encoding.drift import RowProfile
from semikernel.io.models import save
from semikernel.io.tables import check_output, write_table
from semikernel.labeling.devices import place
from semikernel.labeling.options import PredictionOptions, TableOptions
from semikernel.labeling.outputs import check_outputs, table_output
from semikernel.labeling.predictions import PredictionColumns
from semikernel.targets import ClassTarget
from semikernel.workflow.adapting.domains import Domains


@dataclass(frozen=True)
class Adapted:
    """`model` labels more rows like the target's; `model.transduction_` has the target's own."""

    data: Domains
    model: TableModel
    predictions: PredictionColumns
    written: list[Path]


@with_option_keywords
def adapt(
    source: File,
    file: File,
    target: str,
    output: File | None = None,
    *,
    key: str | None = None,
    model: File | None = None,
    method: str = "rspkcca",
    overwrite: bool = False,
    random_state: int = 0,
    added: PredictionOptions,
    options: TableOptions,
) -> Adapted:
    """Label `file` with the labels of `source`, as `semikernel adapt` does.

    Rows with one value in the column `key` are a pair. The other options are those of
    `PredictionOptions` and `TableOptions`.
    """
    if added.novelty:
        raise InputError("adapt has no novelty score. Leave out `novelty=True`.")
    estimator = _estimator(method, random_state)
    output = table_output(output, file, "labeled", overwrite)
    check_outputs([output, model], [source, file], overwrite)
    data = Domains(source, file, target, key, place(estimator, options))
    columns = PredictionColumns(data.target, ClassTarget(data.classes), added)
    check_output(output, data.table)
    if method == "rspkcca" and not data.shares_columns:
        estimator.set_params(shared_columns=False)
    with step("Adapting"):
        estimator.fit(
            data.X, data.y, X_source=data.X_source, y_source=data.y_source, pairs=data.pairs
        )
    answers = columns.of(estimator.label_distributions_, data.y, skipped=data.is_unreadable)
    write_table(output, data.table, answers)
    estimator.label_encoder_.name_ = data.target
    fitted = TableModel.from_fitted(
        data.encoder, estimator, RowProfile().fit(data.X, data.encoder, data.frame)
    )
    if model:
        save(fitted, model)
    return Adapted(data, fitted, columns, paths(output, model))


def _estimator(method: str, seed: int) -> Any:
    if method == "rspkcca":
        return RSPKCCA(unlabeled=None, random_state=seed)
    if method == "neural":
        from semikernel.neural import CrossDomainClassifier  # it needs an extra

        return CrossDomainClassifier(unlabeled=None, random_state=seed)
    raise InputError(f"`method=` is rspkcca or neural, not {method!r}.")
