"""Comparing methods on the labels of a file."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.options import File, paths, with_option_keywords
from semikernel.evaluation import compare
from semikernel.labeling import arguments
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.options import DatasetOptions
from semikernel.labeling.outputs import check_outputs, required_target


@dataclass(frozen=True)
class Evaluated:
    """`curves` is as `semikernel.evaluation.compare` gives it; `metric` names its main column."""

    data: Dataset
    curves: pd.DataFrame
    metric: str
    written: list[Path]


@with_option_keywords
def evaluate(
    file: File,
    target: str | None = None,
    *,
    plot: File | None = None,
    points: int = 4,
    balanced: bool = False,
    random_state: int = 0,
    options: DatasetOptions,
) -> Evaluated:
    """Learning curves of several methods, as `semikernel evaluate` gives them."""
    if plot and Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {plot}: end its name in .png, .svg or .pdf.")
    data = Dataset(file, required_target(target, file), options=options)
    labels = data.log.labels
    check_outputs([plot], data.inputs)
    arguments.require_two_classes(labels, data.target)
    curves = compare(
        data.X,
        labels.y,
        n_points=points,
        columns=data.columns,
        class_weight="balanced" if balanced else None,
        unlabeled=None,
        origins=labels.origins,
        groups=data.groups,
        random_state=random_state,
    )
    metric = "balanced_accuracy" if balanced or curves.attrs["uneven"] else "accuracy"
    if plot:
        from semikernel.report.plots import plot_curves

        plot_curves(curves, Path(plot), metric)
    return Evaluated(data, curves, metric, paths(plot))
