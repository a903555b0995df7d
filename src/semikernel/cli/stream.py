"""semikernel stream"""

from pathlib import Path
from typing import Annotated

from typer import Option

from semikernel.cli.options import (
    AsJson,
    Columns,
    LabelSpelling,
    Reading,
    Seed,
    TableFile,
    Target,
)
from semikernel.cli.outputs import check_outputs
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError


def stream(
    file: TableFile,
    *,
    target: Target,
    output: Annotated[
        Path, Option("--output", "-o", help="A .csv or .tsv file, or - for standard output.")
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
    seed: Seed = 0,
    as_json: AsJson = False,
    spelling: LabelSpelling,
    columns: Columns,
    reading: Reading,
) -> None:
    """Label rows as they arrive, and learn from those that have a label.

    With --model, the same command goes on where a stopped one left off.
    """
    from semikernel.cli.checkpoints import Journal
    from semikernel.cli.streaming import StreamLabeler, warmed_up
    from semikernel.core.progress import track

    if file.resolve() in [path.resolve() for path in (output, model) if path and str(path) != "-"]:
        raise InputError(f"{file} is the input. Write to another name.")
    check_outputs([output, model], [file])
    with Journal(file, reading.options, output, model, checkpoint_every) as journal:
        labeler = StreamLabeler(journal.model, target, spelling, columns, seed, new_clusters)
        chunks = journal.chunks(batch_size)
        chunks = chunks if journal.model else warmed_up(chunks, warm_up)
        for chunk in chunks if str(output) == "-" else track(chunks, f"Labeling {file}"):
            with journal.unfinished():
                added = labeler.label(chunk)
                journal.record(chunk, added, labeler.model)
    summary = Summary()
    labeler.describe(summary)
    if n := journal.n_skipped:
        summary.add("Skipped", f"{n:,} rows that the checkpoint has seen", skipped=n)
    summary.show(output, model, as_json=as_json)
