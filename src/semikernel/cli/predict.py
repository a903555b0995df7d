"""semikernel predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from semikernel.cli.options import (
    AsJson,
    Features,
    Output,
    Overwrite,
    Predictions,
    Reading,
    TableOrFolder,
)
from semikernel.cli.outputs import check_outputs, table_output
from semikernel.cli.summary import Summary


def predict(
    model: Annotated[Path, Argument(help="A model file, as label --model saves it.")],
    file: TableOrFolder,
    *,
    output: Output = None,
    target: Annotated[
        str | None, Option("--target", "-t", help="Name the added columns after this instead.")
    ] = None,
    predictions: Predictions,
    features: Features = None,
    embed: Annotated[
        bool,
        Option("--embed", help="Download the model's pretrained encoders if they are missing."),
    ] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Label new rows with a saved model. The file may be larger than memory."""
    from semikernel.cli.predictions import PredictionColumns
    from semikernel.cli.saved import NewRows, load_for_tables
    from semikernel.core.progress import track
    from semikernel.io.tables import table_writer

    output = table_output(output, file, "labeled", overwrite)
    check_outputs([output], [model, file, features], overwrite)
    saved = load_for_tables(model)
    columns = PredictionColumns(target or saved.target, saved.classes, predictions)
    rows = NewRows(saved.model, file, features, download=embed)
    n = 0
    with table_writer(output) as write:
        chunks = rows.read(reading.options, columns.target)
        for chunk, frame, is_unreadable in track(chunks, f"Labeling {file}"):
            X = saved.rows(frame, columns.target)
            write(chunk, columns.of_model(saved.model, X, is_unreadable))
            n += len(chunk)
    summary = Summary()
    summary.add_rows(n)
    columns.describe(summary)
    summary.show(output, as_json=as_json)
