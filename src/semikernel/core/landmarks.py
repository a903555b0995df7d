"""Landmarks: the few rows on which a kernel is approximated."""

from semikernel.core.kmeans import kmeans_centers
from semikernel.core.rows import sample_rows
from semikernel.core.types import Rows, Seed


def select_landmarks(X: Rows, rank: int, method: str = "uniform", random_state: Seed = 0) -> Rows:
    """At most `rank` landmarks for X: "uniform" rows or "kmeans" centers."""
    if method == "uniform":
        return sample_rows(X, rank, random_state)
    if method == "kmeans":
        return kmeans_centers(X, rank, random_state)
    raise ValueError(f"Unknown landmark method {method!r}; use 'uniform' or 'kmeans'.")
