"""semikernel suggest"""

from pathlib import Path
from typing import Annotated

from typer import Option

from semikernel import workflow
from semikernel.cli.options import AsJson, Output, Overwrite, Seed, TableOrFolder, Target
from semikernel.cli.startup import quick_imports
from semikernel.cli.summary import Summary, shortened
from semikernel.labeling.options import DatasetOptions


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
    max_error: Annotated[
        float, Option(help="The error for which an audit's yield is forecast.")
    ] = 0.05,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: DatasetOptions,
) -> None:
    """List the rows to label next, best first.

    Fill in the batch and hand it back with --labels, or label those rows in the file itself.
    """
    with quick_imports():
        run = workflow.suggest
    result = run(
        file,
        target,
        output or (None if as_json else Path("-")),
        n=n,
        find_class=find_class,
        audit=audit,
        max_error=max_error,
        overwrite=overwrite,
        random_state=seed,
        options=options,
    )
    data, summary = result.data, Summary()
    summary.add_labels(data.labels, data.subsample)
    numbers = result.row_numbers.tolist()
    summary.add("Suggested", f"rows {shortened(numbers, 20)}", suggested=numbers)
    if result.forecast:
        summary.add("Forecast", str(result.forecast), forecast=result.forecast.to_dict())
    summary.add("Next", f"fill in the column {data.target!r}, then pass the batch as --labels")
    summary.show(*result.written, as_json=as_json)
