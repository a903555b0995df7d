"""semikernel cluster"""

from pathlib import Path
from typing import Annotated

from typer import Option

from semikernel import workflow
from semikernel.cli.options import (
    AsJson,
    ModelOutput,
    OptionalTarget,
    Output,
    Overwrite,
    Seed,
    TableOrFolder,
)
from semikernel.cli.results import add_clusters
from semikernel.cli.summary import Summary
from semikernel.labeling.options import DatasetOptions


def cluster(
    file: TableOrFolder,
    *,
    clusters: Annotated[
        int | None,
        Option("--clusters", "-k", min=2, help="How many, up to 500. By default the data decides."),
    ] = None,
    target: OptionalTarget = None,
    output: Output = None,
    model: ModelOutput = None,
    report: Annotated[Path | None, Option(help="Write an HTML page about the clusters.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: DatasetOptions,
) -> None:
    """Group the rows of a table, and describe each group. Labels in --target guide them.

    The output is the table as it was, plus cluster_predicted, a number from 0.
    """
    result = workflow.cluster(
        file,
        target,
        output,
        n_clusters=clusters,
        model=model,
        report=report,
        overwrite=overwrite,
        random_state=seed,
        options=options,
    )
    summary, encoder = Summary(), result.model.encoder_
    assert encoder is not None  # a file is always a table
    if target is None:
        summary.add_rows(len(result.data))
    else:
        summary.add_labels(result.data.labels)
    summary.add_columns(encoder)
    add_clusters(summary, result.clusters, result.data, encoder)
    summary.show(*result.written, as_json=as_json)
