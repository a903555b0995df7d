"""semikernel stream"""

from pathlib import Path
from typing import Annotated

from typer import Option

from semikernel import workflow
from semikernel.cli.options import AsJson, Seed, TableFile, Target
from semikernel.cli.summary import Summary
from semikernel.labeling.options import TableOptions


def stream(
    file: TableFile,
    *,
    target: Target,
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .csv, .tsv or .jsonl file, or - for standard output."),
    ] = Path("-"),
    model: Annotated[
        Path | None, Option(help="Keep a checkpoint here, and go on from it if it exists.")
    ] = None,
    batch_size: Annotated[
        int, Option(min=1, metavar="N", help="Rows that are predicted, then learned, at a time.")
    ] = 100,
    warm_up: Annotated[
        int, Option(min=1, metavar="N", help="First rows, from which the columns are learned.")
    ] = 100,
    checkpoint_every: Annotated[
        float, Option(min=0, metavar="SECONDS", help="The time between checkpoints.")
    ] = 5.0,
    new_clusters: Annotated[
        bool, Option("--new-clusters", help="Add the number of each row's new cluster, if any.")
    ] = False,
    check_columns: Annotated[
        bool, Option(help="Stop if a column's spelling, unit or scale has changed throughout.")
    ] = True,
    seed: Seed = 0,
    as_json: AsJson = False,
    options: TableOptions,
) -> None:
    """Label rows as they arrive, and learn from those that have a label.

    With --model, the same command goes on where a stopped one left off.
    """
    result = workflow.stream(
        file,
        target,
        output,
        model=model,
        batch_size=batch_size,
        warm_up=warm_up,
        checkpoint_every=checkpoint_every,
        new_clusters=new_clusters,
        check_columns=check_columns,
        random_state=seed,
        options=options,
    )
    summary = Summary()
    summary.add_rows(result.n_rows, result.n_labeled)
    summary.add_columns(result.model.encoder_)
    summary.add_counts("Predicted", "predicted", result.predicted)
    if n := result.n_tested:
        line = f"{result.n_right / n:.1%} on {n:,} labels, each predicted before it was learned"
        summary.add("Accuracy", line, accuracy=result.n_right / n)
    if n := result.model.monitor_.n_opened_:
        summary.add("Clusters", f"{n:,} opened so far, away from all classes", new_clusters=n)
    if n := result.n_skipped:
        summary.add("Skipped", f"{n:,} rows that the checkpoint has seen", skipped=n)
    summary.show(*result.written, as_json=as_json)
