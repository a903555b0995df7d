"""The reports on labels and on clusters: what goes on each page. Templates say how it looks."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from semikernel import __version__
from semikernel.auto import SemiKernelClustering
from semikernel.core.images import read_image
from semikernel.core.options import File
from semikernel.core.progress import step
from semikernel.core.rows import sample_indices, sample_rows, take
from semikernel.core.types import Array, Rows
from semikernel.encoding.kinds import SetAside
from semikernel.evaluation import Acceptance, Assessment, Group, Reasons
from semikernel.io.atomic import atomic_path
from semikernel.report.plots import COLORS, color, embed_2d
from semikernel.targets import Target

#: A map with more points than this is slow to draw, and no clearer.
MAX_MAP_ROWS, MAX_MAP_LABELS = 3_000, 500
#: Lists end where a reader would stop.
MAX_LISTED_ROWS, MAX_KERNELS, MAX_CONFUSIONS, MAX_REASONS, MAX_NEW_CLASSES = 30, 8, 8, 10, 10
#: Rows that are shown beside a suspect label, and as typical of a group.
N_NEIGHBORS, N_TYPICAL_ROWS, N_TYPICAL_IMAGES = 3, 3, 5
#: How much of one row is shown.
MAX_CELLS, MAX_CELL_CHARACTERS, THUMBNAIL_SIDE = 8, 160, 128


def write_report(
    path: File,
    model: Any,
    X: Rows,
    y: Any,
    assessment: Assessment,
    *,
    acceptance: Acceptance | None = None,
    reasons: Reasons | None = None,
    new_classes: Sequence[Group] = (),
    next_rows: Sequence[int] | Array = (),
    table: pd.DataFrame | None = None,
    images: Sequence[str] | None = None,
    n_rows: int | None = None,
    title: str = "Labeling report",
) -> None:
    """Write one HTML page that needs no network and runs no script.

    Parameters
    ----------
    model
        A `SemiKernelClassifier` fitted on X and y.
    assessment
        From `semikernel.evaluation.assess`.
    acceptance
        From `LabelingLoop.accept`.
    reasons
        From `LabelingLoop.reasons`, or `semikernel.evaluation.Reasons`.
    new_classes
        From `LabelingLoop.new_classes`.
    next_rows
        The rows to label next, from `semikernel.suggest`.
    table
        Cells to show for suspect and suggested rows, one row for each of X. Its index names the
        rows. Without it, they are numbered from 0.
    images
        The path of each row's image, to show thumbnails of those rows.
    n_rows
        The length of the table, if X is just its labeled rows and a uniform sample.
    """
    codes = model.label_encoder_.encode(y)
    table = pd.DataFrame(index=range(len(codes))) if table is None else table
    rows = _FittedRows(model, codes, table, images, n_rows or len(codes))
    suspects = assessment.suspects.head(MAX_LISTED_ROWS).to_dict("records")
    next_rows = np.asarray(next_rows, dtype=int)[:MAX_LISTED_ROWS]
    marked = np.array([*(suspect["row"] for suspect in suspects), *next_rows], dtype=int)
    with step("Drawing the map"):
        points = rows.map(X, marked)
    for suspect in suspects:
        nearest = reasons.neighbors(suspect["row"], N_NEIGHBORS) if reasons else []
        suspect["nearest"] = [(table.index[row], label) for row, label, _ in nearest]
    kinds = model.encoder_.kinds_ if model.encoder_ else {}
    set_aside = model.encoder_.set_aside_ if model.encoder_ else {}
    _render(
        path,
        "report.html",
        title=title,
        assessment=assessment,
        acceptance=acceptance,
        columns=list(reasons.columns.items())[:MAX_REASONS] if reasons else [],
        words={name: words for name, words in reasons.words.items() if words} if reasons else {},
        kinds=kinds,
        set_aside=set_aside,
        leaks=[name for name, reason in set_aside.items() if reason == SetAside.LEAK],
        confusions=assessment.confusions.head(MAX_CONFUSIONS).to_dict("records"),
        code_of={name: code for code, name in enumerate(assessment.estimate.classes.index)},
        n_rows=rows.n_rows,
        n_labeled=int(rows.is_labeled.sum()),
        classes=rows.classes(assessment),
        confidence=rows.confidence_histogram(),
        kernels=sorted(model.kernel_weights_.items(), key=lambda item: -item[1])[:MAX_KERNELS],
        points=points,
        suspects=[rows.describe(suspect["row"]) | suspect for suspect in suspects],
        new_classes=[
            (group, [rows.describe(row) for row in group.typical[:N_TYPICAL_ROWS]])
            for group in new_classes[:MAX_NEW_CLASSES]
        ],
        next_rows=[rows.describe(row) for row in next_rows],
    )


def write_cluster_report(
    path: File,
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
        positions = embed_2d(model.project(take(X, rows)))

    def card(number: int, group: Group) -> dict[str, Any]:
        typical = group.typical[: N_TYPICAL_ROWS if images is None else N_TYPICAL_IMAGES]
        return {
            "number": number,
            "group": group,
            "color": COLORS[number % len(COLORS)],
            "at": positions[rows.searchsorted(middles[number])],
            "rows": [_glimpse(cells, images, row) for row in typical],
        }

    _render(
        path,
        "clusters.html",
        title=title,
        n_rows=len(numbers),
        clusters=[card(number, group) for number, group in enumerate(clusters)],
        points=list(zip(cells.index[rows], numbers[rows], positions, strict=True)),
    )


@dataclass
class _FittedRows:
    """The training rows, as the parts of the page need them."""

    model: Any
    codes: Array
    table: pd.DataFrame
    images: Sequence[str] | None
    n_rows: int

    def __post_init__(self) -> None:
        target: Target = self.model.target_
        self.is_labeled = target.is_labeled(self.codes)
        is_open = ~self.is_labeled
        #: How many rows of the table each stands for.
        self.weights = 1 + is_open * (self.n_rows - len(is_open)) / max(is_open.sum(), 1)
        distributions = self.model.label_distributions_
        self.confidence = target.confidence(distributions)
        self.assigned = target.completed(self.codes, distributions)

    def classes(self, assessment: Assessment) -> list[dict[str, Any]]:
        classes = assessment.estimate.classes.reset_index(names="name")
        classes["rows"] = np.bincount(self.assigned, self.weights, len(classes)).round().astype(int)
        by_size = classes["rows"].rank(method="first", ascending=False).astype(int) - 1
        # With few classes, colors follow the names, so that they stay put from round to round.
        places = classes.index if len(classes) <= len(COLORS) else by_size
        classes["color"] = places.map(color)
        return classes.to_dict("records")

    def confidence_histogram(self) -> list[int]:
        weights = self.weights * ~self.is_labeled
        counts = np.histogram(self.confidence, 20, (0, 1), weights=weights)[0]
        return counts.round().astype(int).tolist()

    def map(self, X: Rows, marked: Array) -> dict[int, dict[str, Any]]:
        labeled = sample_rows(np.flatnonzero(self.is_labeled), MAX_MAP_LABELS)
        rows = np.union1d(sample_indices(len(self.codes), MAX_MAP_ROWS, 0), [*labeled, *marked])
        positions = embed_2d(self.model.project(take(X, rows)))
        is_ringed = np.isin(rows, labeled)
        return {
            int(rows[i]): self._facts(rows[i]) | {"at": positions[i], "is_labeled": is_ringed[i]}
            for i in np.argsort(is_ringed, kind="stable")  # labeled rows are drawn last, on top
        }

    def describe(self, row: int) -> dict[str, Any]:
        return self._facts(row) | _glimpse(self.table, self.images, row)

    def _facts(self, row: int) -> dict[str, Any]:
        return {
            "row": int(row),
            "name": self.table.index[row],
            "code": self.assigned[row],
            "confidence": self.confidence[row],
            "novelty": self.model.novelty_[row],
        }


def _glimpse(table: pd.DataFrame, images: Sequence[str] | None, row: int) -> dict[str, Any]:
    """A row's name, its first cells that are not empty, and its thumbnail."""
    texts = ((str(name), _text(cell)) for name, cell in table.iloc[row].dropna().items())
    return {
        "name": table.index[row],
        "cells": [(name, text) for name, text in texts if text][:MAX_CELLS],
        "image": None if images is None else _thumbnail(np.asarray(images)[row]),
    }


def _thumbnail(path: str) -> str | None:
    """A small JPEG as a data URL, without the photo's metadata; `None` if it cannot be read."""
    try:
        image = Image.fromarray(read_image(path, at_least=THUMBNAIL_SIDE))
    except (OSError, ValueError):
        return None
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _text(cell: object) -> str:
    text = f"{cell:.6g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return text if len(text) <= MAX_CELL_CHARACTERS else text[: MAX_CELL_CHARACTERS - 1] + "…"


def _render(path: File, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "thousands": "{:,.0f}".format}
    page = environment.get_template(template).render(version=__version__, **values)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _percent(share: float | None) -> str:
    return "–" if pd.isna(share) else f"{share:.0%}"
