"""semikernel evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from semikernel.cli.options import (
    AsJson,
    Columns,
    Embedding,
    Labels,
    OptionalTarget,
    Reading,
    Seed,
    TableOrFolder,
    required_target,
)
from semikernel.cli.outputs import check_outputs
from semikernel.cli.summary import Summary
from semikernel.core.errors import InputError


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
    from semikernel.cli.dataset import Dataset
    from semikernel.evaluation import compare

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {plot}: end its name in .png, .svg or .pdf.")
    check_outputs([plot], [file, embedding.features, *labels.files])
    data = Dataset(file, required_target(target, file), reading, columns, labels, embedding)
    data.require_two_classes()
    curves = compare(
        data.X,
        data.y,
        n_points=points,
        columns=data.columns,
        class_weight="balanced" if balanced else None,
        unlabeled=None,
        random_state=seed,
    )
    metric = "balanced_accuracy" if balanced else "accuracy"
    if plot:
        from semikernel.report.curves import plot_curves

        plot_curves(curves, plot, metric)

    scores = curves.pivot(index="method", columns="labels", values=metric)
    scores = scores.sort_values(list(scores.columns[::-1]), ascending=False)
    summary = Summary()
    data.describe(summary)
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
    summary.show(plot, as_json=as_json)
