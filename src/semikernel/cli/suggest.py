"""semikernel suggest"""

import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

from typer import Option

from semikernel.cli.options import (
    AsJson,
    Columns,
    Embedding,
    Labels,
    Output,
    Overwrite,
    Reading,
    Seed,
    TableOrFolder,
    Target,
)
from semikernel.cli.outputs import check_outputs
from semikernel.cli.summary import Summary, shortened
from semikernel.core.errors import InputError


def suggest(
    file: TableOrFolder,
    *,
    target: Target = "label",
    n: Annotated[int, Option("-n", min=1, help="How many rows to suggest.")] = 20,
    output: Output = None,
    find_class: Annotated[
        str | None, Option("--class", metavar="NAME", help="Look for more rows of this class.")
    ] = None,
    audit: Annotated[
        bool, Option("--audit", help="Draw at random, for an unbiased estimate of accuracy.")
    ] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    labels: Labels,
    columns: Columns,
    embedding: Embedding,
    reading: Reading,
) -> None:
    """List the rows to label next, best first.

    Fill in the batch and hand it back with --labels, or label those rows in the file itself.
    """
    from semikernel import auto
    from semikernel.cli.dataset import Dataset
    from semikernel.core.progress import step
    from semikernel.io.tables.batches import refuse_filled_batch, write_batch

    if audit and find_class is not None:
        raise InputError("--audit draws at random, so it cannot look for a --class. Choose one.")
    output = output or (None if as_json else Path("-"))
    check_outputs([output], [file, embedding.features, *labels.files], overwrite)
    data = Dataset(file, target, reading, columns, labels, embedding, may_lack_target=True)
    if not labels.files and not data.table.has(target):
        close = "".join(f" Did you mean {n!r}?" for n in get_close_matches(target, data.X, 1, 0.8))
        note = f"{file} has no column {target!r} yet, so no row is labeled.{close}"
        warnings.warn(note, stacklevel=1)
    if output and output.is_file() and not overwrite:
        refuse_filled_batch(output, data.target)
    if len({*data.offered, *data.is_labeled.nonzero()[0]}) == len(data.y):
        raise InputError(
            f"Every row of {file} is labeled or in a batch: nothing is left to suggest."
        )
    with step("Choosing rows"):
        rows = auto.suggest(
            data.X,
            data.y if data.label_counts else None,
            n,
            find_class=None if find_class is None else data.reader.find(find_class),
            audit=audit,
            exclude=data.offered,
            columns=data.columns,
            unlabeled=None,
            random_state=seed,
        )
    if output:
        write_batch(output, data.table.take(rows), data.target, audit)
    summary = Summary()
    data.describe(summary)
    numbers = data.row_numbers[rows].tolist()
    summary.add("Suggested", f"rows {shortened(numbers, 20)}", suggested=numbers)
    summary.add("Next", f"fill in the column {data.target!r}, then pass the batch as --labels")
    summary.show(output, as_json=as_json)
