"""semikernel cluster"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from semikernel.cli.options import (
    AsJson,
    Columns,
    Labels,
    ModelOutput,
    OptionalTarget,
    Output,
    Overwrite,
    Reading,
    Seed,
    TableFile,
)
from semikernel.cli.outputs import check_outputs, table_output
from semikernel.cli.summary import Summary, rest, shortened
from semikernel.core.errors import InputError

if TYPE_CHECKING:
    from semikernel.cli.dataset import Dataset

MAX_CLUSTERS = 200
#: Clusters that the summary lists for people; the JSON has all.
_SHOWN = 20


def cluster(
    file: TableFile,
    *,
    clusters: Annotated[
        int | None,
        Option(
            "--clusters",
            "-k",
            min=2,
            max=MAX_CLUSTERS,
            help="How many. By default the data decides, up to 15.",
        ),
    ] = None,
    target: OptionalTarget = None,
    output: Output = None,
    model: ModelOutput = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    labels: Labels,
    columns: Columns,
    reading: Reading,
) -> None:
    """Group the rows of a table. With --target, its few labels guide the groups.

    The output is the table as it was, plus cluster_predicted, a number from 0.
    """
    from semikernel import KSC, MSSKSCClustering
    from semikernel.cli.dataset import Dataset
    from semikernel.encoding import TableModel
    from semikernel.io.models import save
    from semikernel.io.tables import write_table

    output = table_output(output, file, "clustered", overwrite)
    check_outputs([output, model], [file, *labels.files], overwrite)
    data = Dataset(file, target, reading, columns, labels)
    if len(data.y) < (clusters or 2):
        raise InputError(f"{file} has {len(data.y)} rows, too few for {clusters or 2} clusters.")
    if target is None:
        estimator = KSC(clusters, random_state=seed)
    else:
        _check_classes(data, clusters)
        estimator = MSSKSCClustering(clusters, unlabeled=None, random_state=seed)
    fitted = TableModel(estimator, data.columns).fit(data.X, data.y)
    write_table(output, data.table, {"cluster_predicted": fitted.labels_})
    if model:
        save(fitted, model)

    summary = Summary()
    if target is None:
        summary.add_rows(len(data.y))
    else:
        data.describe(summary)
    summary.add_columns(fitted.encoder_)
    found = [_facts(data, fitted.labels_ == number) for number in range(fitted.n_clusters_)]
    lines = [_line(number, facts, len(data.y)) for number, facts in enumerate(found[:_SHOWN])]
    summary.add("Clusters", *lines, *rest(len(found) - _SHOWN, "in --json"), clusters=found)
    summary.show(output, model, as_json=as_json)


def _check_classes(data: "Dataset", clusters: int | None) -> None:
    data.require_two_classes()
    n_classes, room = len(data.label_counts), clusters or MAX_CLUSTERS
    if n_classes > room:
        raise InputError(
            f"Column {data.target!r} has {n_classes:,} classes, more than {room} clusters can "
            "hold. Raise -k, or give a --target with fewer classes."
        )


def _facts(data: "Dataset", members: Any) -> dict[str, Any]:
    """A cluster's size, and the labels found in it."""
    counts = data.y[members].value_counts()
    return {"rows": int(members.sum()), "labels": {str(k): int(n) for k, n in counts.items()}}


def _line(number: int, facts: dict[str, Any], n: int) -> str:
    labels = shortened((f"{name} ({count:,})" for name, count in facts["labels"].items()), 4)
    size = f"{number}: {facts['rows']:,} rows ({facts['rows'] / n:.0%})"
    return f"{size}, labeled {labels}" if labels else size
