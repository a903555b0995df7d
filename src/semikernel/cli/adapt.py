"""semikernel adapt"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from semikernel.cli.options import (
    AsJson,
    Columns,
    LabelSpelling,
    ModelOutput,
    Output,
    Overwrite,
    Predictions,
    Reading,
    Seed,
    Target,
)
from semikernel.cli.outputs import check_outputs, table_output
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError


def adapt(
    source: Annotated[Path, Argument(help="The table that has labels.")],
    file: Annotated[
        Path, Argument(metavar="TARGET", help="The table to label; its columns may be others.")
    ],
    *,
    target: Target,
    key: Annotated[
        str | None, Option(help="A column of both tables; rows with one value are a pair.")
    ] = None,
    output: Output = None,
    model: ModelOutput = None,
    method: Annotated[
        Literal["rspkcca", "neural"], Option(help="neural wants many labels or pairs.")
    ] = "rspkcca",
    predictions: Predictions,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    spelling: LabelSpelling,
    columns: Columns,
    reading: Reading,
) -> None:
    """Label a table with the labels of another instrument, site or set of columns.

    The tables must be linked: by --key, by a few labels in both, or by columns of the same names.
    """
    from semikernel.cli.domains import Domains
    from semikernel.cli.methods import Method
    from semikernel.cli.predictions import PredictionColumns
    from semikernel.core.progress import step
    from semikernel.encoding import TableModel
    from semikernel.io.models import save
    from semikernel.io.tables import write_table

    output = table_output(output, file, "labeled", overwrite)
    check_outputs([output, model], [source, file], overwrite)
    if predictions.novelty:
        raise InputError("adapt has no novelty score. Leave out --novelty.")
    neural, kernel = Method("neural", "CrossDomainClassifier"), Method("adaptation", "RSPKCCA")
    estimator = (neural if method == "neural" else kernel).estimator(seed)
    data = Domains(source, file, target, key, spelling, columns, reading)
    if method == "rspkcca" and not data.shares_columns:
        estimator.set_params(shared_columns=False)
    with step("Adapting"):
        estimator.fit(
            data.X, data.y, X_source=data.X_source, y_source=data.y_source, pairs=data.pairs
        )

    added = PredictionColumns(data.target, estimator.classes_, predictions)
    write_table(output, data.table, added.of(estimator.label_distributions_, data.y))
    if model:
        estimator.label_encoder_.name_ = data.target
        save(TableModel.from_fitted(data.encoder, estimator), model)
    summary = Summary()
    data.describe(summary)
    added.describe(summary)
    summary.show(output, model, as_json=as_json)
