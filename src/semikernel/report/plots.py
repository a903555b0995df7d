"""Pictures: the colors of classes, a map of the rows in two dimensions, and learning curves."""

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from semikernel.core.options import File
from semikernel.core.types import Array
from semikernel.graph.neighbors import NeighborIndex
from semikernel.io.atomic import atomic_path

#: These are easy to tell apart, on a light page and on a dark one.
COLORS = [
    *("#3b6fd4", "#f08c2e", "#2fa37a", "#d9534f", "#8f66cc", "#1fb0d1", "#d96cb3", "#a3a82b"),
    *("#96664b", "#eec33b", "#2f4f9e", "#a8500f", "#1c7558", "#a32c3a", "#64419f", "#8fb4f2"),
    *("#f7bd8b", "#8ad4b4", "#f2a3a0", "#c7aeee"),
]
#: In each step of the map, a row is pulled by so many neighbors and pushed by so many random rows.
N_NEIGHBORS, N_STRANGERS, N_STEPS = 10, 20, 300


def color(place: int) -> str:
    """One of `COLORS`, or gray once they run out."""
    return COLORS[place] if place < len(COLORS) else "#9aa1ad"


def embed_2d(points: Array) -> Array:
    """Positions in the unit square, at which neighbors stay neighbors.

    From the first two principal components, each row is pulled toward its neighbors and pushed
    from random rows, with the forces of UMAP's loss (McInnes et al. 2018) at a = b = 1.
    """
    n = len(points)
    neighbors = NeighborIndex().fit(points).query_fitted(N_NEIGHBORS)[1].T
    random = np.random.default_rng(0)
    # As complex numbers, both coordinates move in one operation.
    start = randomized_svd(points - points.mean(axis=0), 2, random_state=0)[0] * 3 * n**0.5
    jitter = random.normal(0, 0.1, (2, n))
    z = (start[:, 0] + jitter[0] + 1j * (start[:, -1] + jitter[1])).astype(np.complex64)
    for rate in np.linspace(1, 0, N_STEPS, endpoint=False, dtype=np.float32):
        to_neighbors = z[neighbors] - z
        pulls = to_neighbors / (1 + np.abs(to_neighbors) ** 2)
        force = pulls.sum(axis=0)
        np.subtract.at(force, neighbors.ravel(), pulls.ravel())
        from_strangers = z - z[random.integers(n, size=(N_STRANGERS, n))]
        squared = np.abs(from_strangers) ** 2
        force += 4 * (from_strangers / ((0.1 + squared) * (1 + squared))).sum(axis=0)
        z += rate * (0.5 * force - 0.002 * z)  # a faint pull to the middle keeps islands in sight
    positions = np.column_stack([z.real, z.imag])
    return (positions - positions.min(axis=0)) / np.ptp(positions, axis=0)


def plot_curves(curves: pd.DataFrame, path: File, metric: str = "accuracy") -> None:
    """Draw the result of `evaluation.compare` into a PNG, SVG or PDF file."""
    # Matplotlib takes long to import, and the other pictures do without it.
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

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
