"""semikernel label"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from semikernel import workflow
from semikernel.cli.options import (
    AsJson,
    Dask,
    Group,
    ModelOutput,
    OptionalTarget,
    Output,
    Overwrite,
    Seed,
    TableOrFolder,
)
from semikernel.cli.results import summarize_labeled
from semikernel.cli.startup import quick_imports
from semikernel.labeling.options import ClassOptions, DatasetOptions, PredictionOptions


def label(
    file: TableOrFolder,
    *,
    target: OptionalTarget = None,
    output: Output = None,
    model: ModelOutput = None,
    report: Annotated[Path | None, Option(help="Write an HTML page about the result.")] = None,
    method: Annotated[
        Literal["auto", "mssksc", "neural"],
        Option(help="mssksc and neural are for tables with many labels."),
    ] = "auto",
    added: PredictionOptions,
    max_error: Annotated[
        float | None,
        Option(help="Label only rows that an audit shows to err at most this often, as in 0.05."),
    ] = None,
    group: Group = None,
    classes: ClassOptions,
    estimate: Annotated[
        bool, Option(help="Estimate accuracy and find suspect labels, by a few more fits.")
    ] = True,
    dask: Dask = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    tune: Annotated[
        bool, Option("--tune", help="For --embed: also tune the text model on the labels. Slow.")
    ] = False,
    options: DatasetOptions,
) -> None:
    """Label every row of a table from the few that have a label.

    The output is the table, plus TARGET_predicted and TARGET_confidence. Labels from --labels
    are filled into TARGET, and TARGET_source says where each row's class came from.
    """
    with quick_imports():
        run = workflow.label
    result = run(
        file,
        target,
        output,
        model=model,
        report=report,
        method=method,
        max_error=max_error,
        group=group,
        estimate=estimate,
        tune=tune,
        dask=dask,
        overwrite=overwrite,
        random_state=seed,
        added=added,
        classes=classes,
        options=options,
    )
    summarize_labeled(result).show(*result.written, as_json=as_json)
