"""Euclidean distances by matrix products, on dense or sparse rows."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

from semikernel.core.blocks import map_blocks
from semikernel.core.rows import dense
from semikernel.core.types import Array, Matrix


def squared_norms(X: Matrix) -> Array:
    if isinstance(X, sp.sparray | sp.spmatrix):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def inner_products(A: Matrix, B: Matrix) -> Array:
    if sp.issparse(A) and sp.issparse(B):  # without a sparse result on the way
        return safe_sparse_dot(A, B.T, dense_output=True)
    return dense(A @ B.T)


def total_variance(X: Matrix) -> float:
    """The mean squared distance of the rows from their mean."""
    if not sp.issparse(X):
        return float(np.var(X, axis=0, dtype=np.float64).sum())
    X = X.astype(np.float64)
    return float(squared_norms(X).mean() - np.square(np.asarray(X.mean(axis=0))).sum())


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
