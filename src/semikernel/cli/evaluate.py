"""semikernel evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from semikernel import workflow
from semikernel.cli.options import AsJson, Group, OptionalTarget, Seed, TableOrFolder
from semikernel.cli.summary import Summary
from semikernel.labeling.options import DatasetOptions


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
    group: Group = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    options: DatasetOptions,
) -> None:
    """Compare methods on your own labels, and see what more labels would bring.

    Each method is shown some of the labels, and is tested on the others. The figures are for the
    unlabeled rows, if there are any.
    """
    result = workflow.evaluate(
        file,
        target,
        plot=plot,
        points=points,
        balanced=balanced,
        group=group,
        random_state=seed,
        options=options,
    )
    curves, summary = result.curves, Summary()
    summary.add_labels(result.data.labels)
    for metric in dict.fromkeys([result.metric, "balanced_accuracy" if balanced else "accuracy"]):
        scores = curves.pivot(index="method", columns="labels", values=metric)
        scores = scores.sort_values(list(scores.columns[::-1]), ascending=False)
        summary.add_table(
            metric.split("_")[0].capitalize(),
            ["with this many labels", *map("{:,}".format, scores.columns)],
            ([name, *map("{:.1%}".format, row)] for name, *row in scores.itertuples()),
        )
    last = curves[curves["method"] == "default"].iloc[-1]
    low, high = (last[result.metric.replace("accuracy", end)] for end in ("low", "high"))
    summary.add(
        "Interval",
        f"90% for the default's {result.metric.replace('_', ' ')} with {last['labels']:,} labels: "
        f"{low:.1%} to {high:.1%}. Smaller gaps between methods may be chance.",
        curves=curves.to_dict("records"),
    )
    summary.show(*result.written, as_json=as_json)
