"""A metric learned from predicted labels, in which classes lie further apart."""

import numpy as np

from semikernel.auto.candidates import GRAPH_COLUMNS
from semikernel.auto.interpolation import LandmarkRidge
from semikernel.auto.views import principal_axes
from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.types import Array

N_INPUTS, N_OUTPUTS = 100, GRAPH_COLUMNS
#: Rows to which the smooth function is fitted, and at which its gradients are taken.
N_FITTED, N_GRADIENTS = 1500, 500


def learn_metric(X: Array, probabilities: Array) -> Array:
    """The matrix that maps the rows of X into the new metric, with a total variance of 1.

    It joins two answers that err in different ways: all directions shrunk by their spread within
    classes, and those along which the classes change. The directions between the class means are
    not stretched, since that tears apart a class of several clusters.
    """
    axes = principal_axes(X, N_INPUTS)
    rows = (X @ axes).astype(np.float64)
    rows -= rows.mean(axis=0)
    covariance = rows.T @ rows / len(rows)
    sums = probabilities.T @ rows
    between = sums.T / probabilities.sum(axis=0) @ sums / len(rows)
    spreads, directions = leading_eigenpairs(covariance - between)
    spreads = spreads.clip(0) + 1e-9
    parts = directions / np.sqrt(spreads + spreads.mean()), _steep_directions(rows, probabilities)
    joined = np.hstack([_normalized(part, covariance) for part in parts])
    return axes @ joined @ principal_axes((rows @ joined).astype(np.float32), N_OUTPUTS)


def _steep_directions(rows: Array, probabilities: Array) -> Array:
    """The root of the mean outer product of the gradients of a smooth fit to the probabilities."""
    trend = LandmarkRidge().fit(rows[-N_FITTED:], probabilities[-N_FITTED:])
    values, vectors = leading_eigenpairs(trend.gradient_products(rows[-N_GRADIENTS:]))
    return vectors * np.sqrt(values.clip(0))


def _normalized(matrix: Array, covariance: Array) -> Array:
    return matrix / (np.sqrt(np.sum(matrix * (covariance @ matrix)).clip(0)) or 1)
