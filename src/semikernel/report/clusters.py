"""The report on clusters: a map, and a card for each."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from semikernel.auto import SemiKernelClustering
from semikernel.core.progress import step
from semikernel.core.rows import sample_indices, take
from semikernel.core.types import Rows
from semikernel.evaluation.groups import Group
from semikernel.report.colors import COLORS
from semikernel.report.layout import layout
from semikernel.report.previews import excerpt, thumbnail
from semikernel.report.rendering import render

MAX_MAP_ROWS, N_ROWS, N_IMAGES = 3000, 3, 5


def write_cluster_report(
    path: str | os.PathLike[str],
    model: SemiKernelClustering,
    X: Rows,
    clusters: Sequence[Group],
    *,
    table: pd.DataFrame | None = None,
    images: Sequence[str] | None = None,
    title: str = "Clusters",
) -> None:
    """Write one HTML page that needs no network and runs no script.

    `model` was fitted on X, and `clusters` come from `evaluation.describe_clusters`. `table` and
    `images` are as for `write_report`.
    """
    numbers = model.labels_
    cells = pd.DataFrame(index=range(len(numbers))) if table is None else table
    middles = [group.typical[0] for group in clusters]
    rows = np.union1d(sample_indices(len(numbers), MAX_MAP_ROWS, 0), middles)
    with step("Drawing the map"):
        positions = layout(model.project(take(X, rows)))

    def card(number: int, group: Group) -> dict[str, Any]:
        typical = group.typical[: N_ROWS if images is None else N_IMAGES]
        return {
            "number": number,
            "group": group,
            "color": COLORS[number % len(COLORS)],
            "at": positions[rows.searchsorted(middles[number])],
            "rows": [
                {
                    "name": cells.index[row],
                    "cells": excerpt(cells.iloc[row]),
                    "image": None if images is None else thumbnail(images[row]),
                }
                for row in typical
            ],
        }

    render(
        path,
        "clusters.html",
        title=title,
        n_rows=len(numbers),
        clusters=[card(number, group) for number, group in enumerate(clusters)],
        points=list(zip(cells.index[rows], numbers[rows], positions, strict=True)),
    )
