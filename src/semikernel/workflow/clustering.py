"""Grouping the rows of a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from semikernel.core.errors import InputError
from semikernel.encoding import TableModel
from semikernel.io.models import save
from semikernel.io.tables import check_output, write_table
from semikernel.spectral import KSC, MSSKSCClustering
from semikernel.workflow import arguments
from semikernel.workflow.dataset import Dataset
from semikernel.workflow.outputs import File, check_outputs, paths, table_output, write_all

MAX_CLUSTERS = 200


@dataclass(frozen=True)
class Clustered:
    """`model.labels_` has each row's cluster; `clusters` has each one's size and its labels."""

    data: Dataset
    model: TableModel
    clusters: list[dict[str, Any]]
    written: list[Path]


def cluster(
    file: File,
    target: str | None = None,
    output: File | None = None,
    *,
    n_clusters: int | None = None,
    model: File | None = None,
    overwrite: bool = False,
    random_state: int = 0,
    **settings: Any,
) -> Clustered:
    """Group the rows of a table, as `semikernel cluster` does. A `target` guides the groups."""
    if n_clusters is not None and not 2 <= n_clusters <= MAX_CLUSTERS:
        raise InputError(f"`n_clusters=` takes 2 to {MAX_CLUSTERS}, not {n_clusters}.")
    output = table_output(output, file, "clustered", overwrite)
    data = Dataset(file, target, **settings)
    check_outputs([output, model], data.inputs, overwrite)
    check_output(output, data.table, len(data))
    if len(data) < (n_clusters or 2):
        raise InputError(f"{file} has {len(data)} rows, too few for {n_clusters or 2} clusters.")
    if target is None:
        estimator = KSC(n_clusters, random_state=random_state)
    else:
        _check_classes(data, n_clusters or MAX_CLUSTERS)
        estimator = MSSKSCClustering(n_clusters, unlabeled=None, random_state=random_state)
    fitted = TableModel(estimator, data.columns).fit(data.X, y := data.y)
    write_all(
        lambda: write_table(output, data.table, {"cluster_predicted": fitted.labels_}),
        lambda: save(fitted, model) if model else None,
    )
    members = [y[fitted.labels_ == number] for number in range(fitted.n_clusters_)]
    clusters = [
        {"rows": len(rows), "labels": {str(k): int(n) for k, n in rows.value_counts().items()}}
        for rows in members
    ]
    return Clustered(data, fitted, clusters, paths(output, model))


def _check_classes(data: Dataset, room: int) -> None:
    arguments.require_two_classes(data.labels, data.target)
    if (n_classes := len(data.labels.classes)) > room:
        raise InputError(
            f"Column {data.target!r} has {n_classes:,} classes, more than {room} clusters can "
            "hold. Raise `n_clusters=`, or give a `target=` with fewer classes."
        )
