"""semikernel label"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from semikernel.cli.options import (
    AsJson,
    Columns,
    Embedding,
    Labels,
    ModelOutput,
    OptionalTarget,
    Output,
    Overwrite,
    Predictions,
    Reading,
    Seed,
    TableOrFolder,
    required_target,
)
from semikernel.cli.outputs import check_outputs, table_output
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError


def label(
    file: TableOrFolder,
    *,
    target: OptionalTarget = None,
    output: Output = None,
    model: ModelOutput = None,
    report: Annotated[Path | None, Option(help="Write an HTML page about the result.")] = None,
    method: Annotated[
        Literal["auto", "mssksc", "neural"],
        Option(help="mssksc also takes files larger than memory; neural wants many labels."),
    ] = "auto",
    predictions: Predictions,
    class_weight: Annotated[
        list[str] | None,
        Option(metavar="balanced|CLASS=W", help="What it costs to miss a class. Repeatable."),
    ] = None,
    class_share: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="A class's known share of all rows. Repeatable."),
    ] = None,
    estimate: Annotated[
        bool, Option(help="Estimate accuracy and find suspect labels, by a few more fits.")
    ] = True,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    labels: Labels,
    columns: Columns,
    embedding: Embedding,
    reading: Reading,
) -> None:
    """Label every row of a table from the few that have a label.

    The output is the table as it was, plus TARGET_predicted and TARGET_confidence.
    """
    from semikernel.cli import assessment, methods
    from semikernel.cli.dataset import Dataset
    from semikernel.cli.predictions import PredictionColumns
    from semikernel.io.models import save
    from semikernel.io.tables import table_writer
    from semikernel.io.tables.writing import kept_columns

    output = table_output(output, file, "labeled", overwrite)
    check_outputs([output, model, report], [file, embedding.features, *labels.files], overwrite)
    if method != "auto" and (report or predictions.novelty):
        raise InputError(f"--report and --novelty need --method auto, not {method}.")
    chosen = methods.METHODS[method]
    estimator = chosen.estimator(seed)
    data = Dataset(
        file,
        required_target(target, file),
        reading,
        columns,
        labels,
        embedding,
        max_bytes=chosen.max_bytes,
    )
    data.require_two_classes()
    # A clash of names should not wait for the fit.
    kept_columns(data.table, [f"{data.target}_predicted", f"{data.target}_confidence"])
    methods.set_class_options(estimator, class_weight, class_share, data)
    fit = methods.fit(estimator, data, scratch=output.parent)

    added = PredictionColumns(data.target, estimator.classes_, predictions)
    with table_writer(output, verbatim=data.own_labels) as write:
        for span, chunk in data.chunks():
            novelty = estimator.novelty_ if predictions.novelty else None
            given, skipped = data.y.iloc[span], data.is_unreadable[span]
            write(chunk, added.of(fit.probabilities(span), given, novelty, skipped))
    if model:
        save(fit.model, model)

    summary = Summary()
    data.describe(summary)
    summary.add_columns(fit.model.encoder_)
    added.describe(summary)
    if estimate or report:
        assessment.add_assessment(summary, fit, data, report, seed)
    summary.show(output, model, report, as_json=as_json)
