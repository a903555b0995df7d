"""Grouping the rows of a file."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from semikernel.auto import RowIndex, SemiKernelClustering
from semikernel.auto.clustering import MAX_CLUSTERS
from semikernel.core.errors import InputError
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.core.progress import step
from semikernel.encoding.frames import listing
from semikernel.encoding.type_inference import likely_label_columns
from semikernel.evaluation.clusters import Group, describe_clusters
from semikernel.io.models import save
from semikernel.io.tables import check_output, write_table
from semikernel.labeling import arguments
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.options import DatasetOptions
from semikernel.labeling.outputs import check_outputs, table_output, write_all


@dataclass(frozen=True)
class Clustered:
    """`model.labels_` has each row's cluster, and `clusters` describes each cluster."""

    data: Dataset
    model: SemiKernelClustering
    clusters: list[Group]
    written: list[Path]


@with_option_keywords
def cluster(
    file: File,
    target: str | None = None,
    output: File | None = None,
    *,
    n_clusters: int | None = None,
    model: File | None = None,
    report: File | None = None,
    overwrite: bool = False,
    random_state: int = 0,
    options: DatasetOptions,
) -> Clustered:
    """Group the rows of a table, as `semikernel cluster` does. A `target` guides the groups."""
    if n_clusters is not None and not 2 <= n_clusters <= MAX_CLUSTERS:
        raise InputError(f"`n_clusters=` takes 2 to {MAX_CLUSTERS}, not {n_clusters}.")
    output = table_output(output, file, "clustered", overwrite)
    data = Dataset(file, target, options=options)
    check_outputs([output, model, report], data.inputs, overwrite)
    check_output(output, data.table, len(data))
    if len(data) < (n_clusters or 2):
        raise InputError(f"{file} has {len(data)} rows, too few for {n_clusters or 2} clusters.")
    columns = data.columns
    if target is not None:
        _check_classes(data, n_clusters or MAX_CLUSTERS)
    elif not options.use:
        columns = _without_labels(data)
    index = RowIndex(data.X, columns, random_state)
    fitted = SemiKernelClustering(
        n_clusters, columns=columns, unlabeled=None, random_state=random_state
    ).fit(index, labels=None if target is None else data.y)
    added = {"cluster_predicted": pa.array(fitted.labels_, mask=data.is_unreadable)}
    write_all(
        lambda: write_table(output, data.table, added),
        lambda: save(fitted, model) if model else None,
    )
    with step("Describing the clusters"):
        clusters = [c.with_labels(data.labels.y) for c in describe_clusters(index, fitted.labels_)]
    if report:
        from semikernel.report import write_cluster_report

        table = data.shown_cells(index.encoder)
        with step("Writing the report"):
            write_cluster_report(
                report,
                fitted,
                data.X,
                clusters,
                table=table,
                images=data.image_paths,
                title=data.file.name,
            )
    return Clustered(data, fitted, clusters, paths(output, model, report))


def _without_labels(data: Dataset) -> dict[str, Any]:
    """Clusters that were made from a column of labels would only repeat it."""
    if names := likely_label_columns(data.X, typed=data.columns):
        warnings.warn(
            f"Set aside {listing(names)}, which seems to hold labels. Name it with `target=` to "
            "guide the clusters, or give it a type with `columns=` to use it like any other.",
            stacklevel=3,
        )
    return data.columns | dict.fromkeys(names, "ignore")


def _check_classes(data: Dataset, room: int) -> None:
    arguments.require_two_classes(data.labels, data.target)
    if (n_classes := len(data.labels.classes)) > room:
        raise InputError(
            f"Column {data.target!r} has {n_classes:,} classes, more than {room} clusters can "
            "hold. Raise `n_clusters=`, or give a `target=` with fewer classes."
        )
