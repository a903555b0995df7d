"""semikernel adapt"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from semikernel import workflow
from semikernel.cli.options import AsJson, ModelOutput, Output, Overwrite, Seed, Target
from semikernel.cli.summary import Summary
from semikernel.labeling.options import PredictionOptions, TableOptions


def adapt(
    source: Annotated[Path, Argument(help="The table that has labels.")],
    file: Annotated[
        Path, Argument(metavar="TARGET", help="The table to label; its columns may be others.")
    ],
    *,
    target: Target,
    key: Annotated[
        str | None, Option(help="A column of both tables; rows with one value are a pair.")
    ] = None,
    output: Output = None,
    model: ModelOutput = None,
    method: Annotated[
        Literal["rspkcca", "neural"], Option(help="neural wants many labels or pairs.")
    ] = "rspkcca",
    added: PredictionOptions,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: TableOptions,
) -> None:
    """Label a table with the labels of another instrument, site or set of columns.

    The tables must be linked: by --key, by a few labels in both, or by columns of the same names.
    """
    result = workflow.adapt(
        source,
        file,
        target,
        output,
        key=key,
        model=model,
        method=method,
        overwrite=overwrite,
        random_state=seed,
        added=added,
        options=options,
    )
    summary, data = Summary(), result.data
    for title, n, n_labeled in zip(("Source", "Target"), data.n_rows, data.n_labeled, strict=True):
        fields = {f"{title.lower()}_rows": n, f"{title.lower()}_labeled": n_labeled}
        summary.add(title, f"{n:,} rows, with {n_labeled:,} labeled", **fields)
    summary.add("Pairs", f"{len(data.pairs):,}", pairs=len(data.pairs), **data.key_counts)
    shared = "in both tables" if data.shares_columns else "each table has its own"
    summary.add("Features", shared, shared_columns=data.shares_columns)
    summary.add_columns(data.encoder)
    summary.add_predictions(result.predictions)
    summary.show(*result.written, as_json=as_json)
