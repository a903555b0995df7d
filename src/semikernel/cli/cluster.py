"""semikernel cluster"""

from typing import Annotated, Any

from typer import Option

from semikernel import workflow
from semikernel.cli.options import (
    AsJson,
    Columns,
    Embedding,
    Labels,
    ModelOutput,
    OptionalTarget,
    Output,
    Overwrite,
    Reading,
    Seed,
    TableOrFolder,
    settings,
)
from semikernel.cli.summary import Summary, rest, shortened

#: Clusters that the summary lists for people; the JSON has all.
_SHOWN = 20


def cluster(
    file: TableOrFolder,
    *,
    clusters: Annotated[
        int | None,
        Option("--clusters", "-k", min=2, help="How many. By default the data decides, up to 15."),
    ] = None,
    target: OptionalTarget = None,
    output: Output = None,
    model: ModelOutput = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    labels: Labels,
    columns: Columns,
    embedding: Embedding,
    reading: Reading,
) -> None:
    """Group the rows of a table. With --target, its few labels guide the groups.

    The output is the table as it was, plus cluster_predicted, a number from 0.
    """
    result = workflow.cluster(
        file,
        target,
        output,
        n_clusters=clusters,
        model=model,
        overwrite=overwrite,
        random_state=seed,
        **settings(labels, columns, embedding, reading),
    )
    summary, found, n = Summary(), result.clusters, len(result.data)
    if target is None:
        summary.add_rows(n)
    else:
        summary.add_labels(result.data.labels)
    summary.add_columns(result.model.encoder_)
    lines = [_line(number, facts, n) for number, facts in enumerate(found[:_SHOWN])]
    summary.add("Clusters", *lines, *rest(len(found) - _SHOWN, "in --json"), clusters=found)
    summary.show(*result.written, as_json=as_json)


def _line(number: int, facts: dict[str, Any], n: int) -> str:
    labels = shortened((f"{name} ({count:,})" for name, count in facts["labels"].items()), 4)
    size = f"{number}: {facts['rows']:,} rows ({facts['rows'] / n:.0%})"
    return f"{size}, labeled {labels}" if labels else size
