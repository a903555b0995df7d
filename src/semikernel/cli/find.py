"""semikernel find"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from semikernel import workflow
from semikernel.cli.flags import with_flags
from semikernel.cli.options import AsJson, Output, Overwrite, Seed, TableOrFolder, Target
from semikernel.cli.startup import quick_imports
from semikernel.cli.summary import Summary, shortened
from semikernel.labeling.options import DatasetOptions

if TYPE_CHECKING:
    from semikernel.auto.active.expectations import Expected, Finding


def find(
    file: TableOrFolder,
    *,
    target: Target = "label",
    find_class: Annotated[
        str | None,
        Option("--class", metavar="NAME", help="The class to find, if more than one has labels."),
    ] = None,
    n: Annotated[int, Option("-n", min=1, help="How many rows to list.")] = 50,
    output: Output = None,
    share: Annotated[
        float | None, Option(help="The class's share of all rows, if known, such as 0.02.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: DatasetOptions,
) -> None:
    """List the unlabeled rows that are likeliest to be of a rare class.

    A few known members are enough. Fill in the list and hand it back with --labels to find more.
    """
    with quick_imports():
        run = workflow.find
    result = run(
        file,
        target,
        output or (None if as_json else Path("-")),
        find_class=find_class,
        n=n,
        share=share,
        overwrite=overwrite,
        random_state=seed,
        options=options,
    )
    data, summary = result.data, Summary()
    summary.add_labels(data.labels, data.subsample)
    summary.add_columns(result.encoder)
    numbers = result.row_numbers.tolist()
    summary.add("Likeliest", f"rows {shortened(numbers, 20)}", found=numbers)
    add_finding(summary, result.finding)
    summary.add("Next", f"fill in the column {data.target!r}, then pass the list as --labels")
    summary.show(*result.written, as_json=as_json)


def add_finding(summary: Summary, finding: "Finding") -> None:
    left, depths = finding.left, finding.depths
    summary.fields |= {
        "class": str(finding.label),
        "left": left._asdict(),
        "depths": [
            {"depth": depth, "precision": precision._asdict(), "recall": recall._asdict()}
            for depth, precision, recall in depths
        ],
        "caveat": finding.caveat and with_flags(finding.caveat),
    }
    if depths:
        count = f"cannot tell, but probably at most {left.high:,}"
        if left.value is not None:
            count = f"about {left.value:,} (90% interval {left.low:,} to {left.high:,})"
        summary.add("Left", f"{count} of the {finding.n_unlabeled:,} unlabeled rows")
        rows = [[f"{at.depth:,}", _percent(at.precision), _percent(at.recall)] for at in depths]
        summary.add_table("Expect", ["first rows", "precision", "recall"], rows)
    if finding.caveat:
        summary.add("Caveat", summary.fields["caveat"])


def _percent(figure: "Expected") -> str:
    if figure.value is None:
        return "cannot tell"
    value, low, high = (f"{end:.0%}" for end in (figure.value, figure.low, figure.high))
    return value if low == high else f"{value} ({low} to {high})"
