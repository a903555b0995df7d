"""The report: what goes on the page. The template says how it looks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semikernel.core.labels import UNLABELED
from semikernel.core.progress import step
from semikernel.core.rows import sample_indices, sample_rows, take
from semikernel.core.types import Array, Rows
from semikernel.encoding.inference import LEAK
from semikernel.evaluation import Acceptance, Assessment, Group, Reasons
from semikernel.report.colors import COLORS, color
from semikernel.report.layout import layout
from semikernel.report.previews import excerpt, thumbnail
from semikernel.report.rendering import render

MAX_MAP_ROWS, MAX_MAP_LABELS, MAX_LISTED_ROWS, MAX_KERNELS = 3_000, 500, 30, 8
MAX_CONFUSIONS, MAX_REASONS, N_NEIGHBORS, MAX_NEW_CLASSES, N_TYPICAL = 8, 10, 3, 10, 2


def write_report(
    path: str | os.PathLike[str],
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
    rows = _Rows(model, codes, table, images, n_rows or len(codes))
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
    render(
        path,
        "report.html",
        title=title,
        assessment=assessment,
        acceptance=acceptance,
        columns=list(reasons.columns.items())[:MAX_REASONS] if reasons else [],
        words={name: words for name, words in reasons.words.items() if words} if reasons else {},
        kinds=kinds,
        set_aside=set_aside,
        leaks=[name for name, reason in set_aside.items() if reason == LEAK],
        confusions=assessment.confusions.head(MAX_CONFUSIONS).to_dict("records"),
        code_of={name: code for code, name in enumerate(assessment.estimate.classes.index)},
        n_rows=rows.n_rows,
        n_labeled=int((codes != UNLABELED).sum()),
        classes=rows.classes(assessment),
        confidence=rows.confidence_histogram(),
        kernels=sorted(model.kernel_weights_.items(), key=lambda item: -item[1])[:MAX_KERNELS],
        points=points,
        suspects=[rows.describe(suspect["row"]) | suspect for suspect in suspects],
        new_classes=[
            (group, [rows.describe(row) for row in group.typical[:N_TYPICAL]])
            for group in new_classes[:MAX_NEW_CLASSES]
        ],
        next_rows=[rows.describe(row) for row in next_rows],
    )


@dataclass
class _Rows:
    """The training rows, as the parts of the page need them."""

    model: Any
    codes: Array
    table: pd.DataFrame
    images: Sequence[str] | None
    n_rows: int

    def __post_init__(self) -> None:
        is_open = self.codes == UNLABELED
        #: How many rows of the table each stands for.
        self.weights = 1 + is_open * (self.n_rows - len(is_open)) / max(is_open.sum(), 1)
        distributions = self.model.label_distributions_
        self.confidence = distributions.max(axis=1)
        self.assigned = np.where(self.codes == UNLABELED, distributions.argmax(axis=1), self.codes)

    def classes(self, assessment: Assessment) -> list[dict[str, Any]]:
        classes = assessment.estimate.classes.reset_index(names="name")
        classes["rows"] = np.bincount(self.assigned, self.weights, len(classes)).round().astype(int)
        by_size = classes["rows"].rank(method="first", ascending=False).astype(int) - 1
        # With few classes, colors follow the names, so that they stay put from round to round.
        places = classes.index if len(classes) <= len(COLORS) else by_size
        classes["color"] = places.map(color)
        return classes.to_dict("records")

    def confidence_histogram(self) -> list[int]:
        weights = self.weights * (self.codes == UNLABELED)
        counts = np.histogram(self.confidence, 20, (0, 1), weights=weights)[0]
        return counts.round().astype(int).tolist()

    def map(self, X: Rows, marked: Array) -> dict[int, dict[str, Any]]:
        labeled = sample_rows(np.flatnonzero(self.codes != UNLABELED), MAX_MAP_LABELS)
        rows = np.union1d(sample_indices(len(self.codes), MAX_MAP_ROWS, 0), [*labeled, *marked])
        positions = layout(self.model.project(take(X, rows)))
        is_ringed = np.isin(rows, labeled)
        return {
            int(rows[i]): self._facts(rows[i]) | {"at": positions[i], "is_labeled": is_ringed[i]}
            for i in np.argsort(is_ringed, kind="stable")  # labeled rows are drawn last, on top
        }

    def describe(self, row: int) -> dict[str, Any]:
        image = None if self.images is None else thumbnail(np.asarray(self.images)[row])
        return self._facts(row) | {"cells": excerpt(self.table.iloc[row]), "image": image}

    def _facts(self, row: int) -> dict[str, Any]:
        return {
            "row": int(row),
            "name": self.table.index[row],
            "code": self.assigned[row],
            "confidence": self.confidence[row],
            "novelty": self.model.novelty_[row],
        }
