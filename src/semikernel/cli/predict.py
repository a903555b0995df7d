"""semikernel predict"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from semikernel import workflow
from semikernel.cli.options import AsJson, Dask, Device, Features, Output, Overwrite, TableOrFolder
from semikernel.cli.results import add_drift
from semikernel.cli.startup import quick_imports
from semikernel.cli.summary import Summary
from semikernel.io.options import ReadOptions
from semikernel.labeling.options import PredictionOptions


def predict(
    model: Annotated[Path, Argument(help="A model file, as label --model saves it.")],
    file: TableOrFolder,
    *,
    output: Output = None,
    target: Annotated[
        str | None, Option("--target", "-t", help="Name the added columns after this instead.")
    ] = None,
    added: PredictionOptions,
    features: Features = None,
    embed: Annotated[
        bool,
        Option("--embed", help="Download the model's pretrained encoders if they are missing."),
    ] = False,
    device: Device = None,
    check_columns: Annotated[
        bool, Option(help="Stop if a column's spelling, unit or scale has changed throughout.")
    ] = True,
    dask: Dask = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    reading: ReadOptions,
) -> None:
    """Label new rows with a saved model. The file may be larger than memory."""
    with quick_imports():
        run = workflow.predict
    result = run(
        model,
        file,
        output,
        target=target,
        features=features,
        embed=embed,
        device=device,
        dask=dask,
        check_columns=check_columns,
        overwrite=overwrite,
        added=added,
        reading=reading,
    )
    summary = Summary()
    summary.add_rows(result.n_rows)
    summary.add_predictions(result.predictions)
    add_drift(summary, result.drift)
    summary.show(*result.written, as_json=as_json)
