"""A few points that stand for all rows: the landmarks of a kernel, and k-means centers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array, check_scalar

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.linalg import inner_products, squared_norms
from semikernel.core.rows import (
    dense,
    distinct_rows,
    draw_seed,
    n_rows,
    sample_indices,
    sample_rows,
    take,
)
from semikernel.core.types import Array, Matrix, Rows, Seed

METHODS = ("uniform", "kmeans", "renyi")
#: Rényi selection looks at this many rows for each landmark.
_CANDIDATES = 4


def select_landmarks(
    X: Rows,
    rank: int,
    method: str = "uniform",
    random_state: Seed = 0,
    *,
    y: Any = None,
    kernel: Callable[[Rows, Rows], Array] | None = None,
) -> Rows:
    """At most `rank` landmarks for X.

    Parameters
    ----------
    method
        "uniform" draws rows, "kmeans" takes cluster centers, and "renyi" swaps rows to raise the
        entropy −log(mean of the kernel among the landmarks), which spreads them out.
    y
        Partly labeled targets. Up to a quarter of the landmarks are then labeled rows, taken
        from each class in turn.
    kernel
        The fitted kernel that "renyi" needs.
    """
    check_scalar(rank, "rank", (int, np.integer), min_val=1)
    if method not in METHODS:
        raise InputError(f"landmarks must be one of {METHODS}, or rows; got {method!r}.")
    n = n_rows(X)
    if n <= rank:
        return X
    random = np.random.RandomState(draw_seed(random_state))
    reserved = np.arange(0) if y is None else _from_each_class(y, rank, random)
    if method == "kmeans":
        return _centers_beside(reserved, X, rank, random)
    drawn = sample_indices(n, rank * (_CANDIDATES if method == "renyi" else 1), random)
    order = np.concatenate([reserved, random.permutation(np.setdiff1d(drawn, reserved))])
    if method == "renyi":
        if kernel is None:
            raise InputError("Rényi landmarks depend on the kernel. Pass a fitted one as kernel=.")
        rows = take(X, order)
        order = order[_raise_entropy(kernel(rows, rows), rank, len(reserved))]
    return take(X, np.sort(order[:rank]))


def kmeans_centers(X: Matrix, n_clusters: int, random_state: Seed, n_steps: int = 10) -> Array:
    """Centers after a few Lloyd steps from random rows; fewer if X has few distinct rows."""
    from sklearn.cluster import KMeans

    X = sample_rows(X, max(2000, 10 * n_clusters), random_state)
    start = sample_rows(X[distinct_rows(X)[0]], n_clusters, random_state)
    kmeans = KMeans(start.shape[0], init=dense(start), n_init=1, max_iter=n_steps)
    return kmeans.fit(X).cluster_centers_


def nearest_center(X: Matrix, centers: Array) -> Array:
    """The number of the center nearest to each row."""
    origin = centers.mean(axis=0)  # measuring from here keeps large offsets from cancelling
    spokes = centers - origin
    offsets = spokes @ origin + squared_norms(spokes) / 2
    return map_blocks(
        lambda block: (inner_products(block, spokes) - offsets).argmax(axis=1),
        X,
        width=len(centers),
    )


def _from_each_class(y: Any, rank: int, random: np.random.RandomState) -> Array:
    encoder = LabelEncoder().fit(y)
    codes = encoder.encode(y)
    labeled = random.permutation(np.flatnonzero(codes != UNLABELED))
    labeled = labeled[np.argsort(codes[labeled], kind="stable")]
    turn = np.arange(len(labeled)) - np.searchsorted(codes[labeled], codes[labeled])
    count = min(max(rank // 4, len(encoder.classes_)), rank)
    return labeled[np.argsort(turn, kind="stable")[:count]]


def _centers_beside(reserved: Array, X: Rows, rank: int, random: np.random.RandomState) -> Rows:
    """The reserved rows and k-means centers, in the form that X has."""
    matrix = check_array(X, accept_sparse="csr")
    rows = [dense(matrix[reserved])]
    if len(reserved) < rank:
        rows.append(kmeans_centers(matrix, rank - len(reserved), random))
    if hasattr(X, "columns"):
        return pd.DataFrame(np.vstack(rows), columns=X.columns)
    return sp.csr_array(np.vstack(rows)) if sp.issparse(X) else np.vstack(rows)


def _raise_entropy(gram: Array, rank: int, n_fixed: int) -> Array:
    """Start from the first `rank` rows, and swap in each other row where that lowers 1ᵀK1."""
    chosen, diagonal = np.arange(rank), gram.diagonal()
    free = chosen[n_fixed:]
    crowding = gram[:rank].sum(axis=0)
    for new in range(rank, len(gram) if len(free) else 0):
        savings = 2 * (crowding[free] + gram[new, free]) - diagonal[free]
        slot = savings.argmax()
        if savings[slot] > 2 * crowding[new] + diagonal[new]:
            crowding += gram[new] - gram[free[slot]]
            free[slot] = new
    return chosen
