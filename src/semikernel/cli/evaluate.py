"""semikernel evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from semikernel import workflow
from semikernel.cli.options import (
    AsJson,
    Columns,
    Embedding,
    Labels,
    OptionalTarget,
    Reading,
    Seed,
    TableOrFolder,
    settings,
)
from semikernel.cli.summary import Summary


def evaluate(
    file: TableOrFolder,
    *,
    target: OptionalTarget = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the learning curves into a .png, .svg or .pdf file.")
    ] = None,
    points: Annotated[int, typer.Option(min=1, max=20, help="How many label counts to try.")] = 4,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Weigh all classes equally, in fits and in scores.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
    labels: Labels,
    columns: Columns,
    embedding: Embedding,
    reading: Reading,
) -> None:
    """Compare methods on your own labels, and see what more labels would bring.

    Each method is shown some of the labels, and is tested on the others.
    """
    result = workflow.evaluate(
        file,
        target,
        plot=plot,
        points=points,
        balanced=balanced,
        random_state=seed,
        **settings(labels, columns, embedding, reading),
    )
    curves = result.curves
    scores = curves.pivot(index="method", columns="labels", values=result.metric)
    scores = scores.sort_values(list(scores.columns[::-1]), ascending=False)
    summary = Summary()
    summary.add_labels(result.data.labels)
    summary.add_table(
        "Balanced" if balanced else "Accuracy",
        ["with this many labels", *map("{:,}".format, scores.columns)],
        ([name, *map("{:.1%}".format, row)] for name, *row in scores.itertuples()),
    )
    last = curves[curves["method"] == "default"].iloc[-1]
    summary.add(
        "Interval",
        f"90% for the default's accuracy with {last['labels']:,} labels: "
        f"{last['low']:.1%} to {last['high']:.1%}. Smaller gaps between methods may be chance.",
        curves=curves.to_dict("records"),
    )
    summary.show(*result.written, as_json=as_json)
