"""Learning curves as a picture."""

import os

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from semikernel.io.atomic import atomic_path
from semikernel.report.colors import color


def plot_curves(
    curves: pd.DataFrame, path: str | os.PathLike[str], metric: str = "accuracy"
) -> None:
    """Draw the result of `evaluation.compare` into a PNG, SVG or PDF file."""
    figure = Figure((8.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for place, (name, curve) in enumerate(curves.groupby("method", sort=False)):
        width, layer = (2.8, 3) if place == 0 else (1.2, 2)
        axes.plot(
            curve["labels"],
            curve[metric],
            ".-",
            color=color(place),
            label=name,
            lw=width,
            zorder=layer,
        )
        if place == 0:
            low, high = (curve[metric.replace("accuracy", end)] for end in ("low", "high"))
            axes.fill_between(curve["labels"], low, high, color=color(place), alpha=0.12, lw=0)
    counts = curves["labels"].unique()
    axes.set(xscale="log", xlabel="Labels shown", ylabel=metric.replace("_", " ").capitalize())
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=120)
