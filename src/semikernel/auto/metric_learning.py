"""A metric learned from predicted labels, in which classes lie further apart."""

from collections.abc import Iterator

import numpy as np

from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import GRAPH_COLUMNS
from semikernel.auto.index.views import View, combine, principal_axes, principal_view
from semikernel.auto.interpolation import SmoothTrend
from semikernel.auto.stacking import Stack
from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.types import Array

#: A view with less weight than this stays out of the learned metric.
MIN_VIEW_WEIGHT = 0.03
#: Of single columns, so many of the most important enter it. More only take time.
MAX_IMPORTANT_COLUMNS = 50
N_INPUTS, N_OUTPUTS = 100, GRAPH_COLUMNS
#: Rows to which the smooth function is fitted, and at which its gradients are taken.
N_FITTED, N_GRADIENTS = 1500, 500


def learn_view(index: RowIndex, stack: Stack, probabilities: Array) -> tuple[View, Array]:
    """The view in the metric that the sample's `probabilities` teach, and the nodes in it."""
    views, parts, weights = zip(*_weighted_views(index, stack), strict=True)
    gains = np.repeat(np.sqrt(weights, dtype=np.float32), [view.width for view in views])
    nodes = np.hstack(parts)
    metric = learn_metric(nodes[: len(probabilities)] * gains, probabilities)
    metric = (gains[:, None] * metric).astype(np.float32)
    return combine(views, metric), nodes @ metric


def _weighted_views(index: RowIndex, stack: Stack) -> Iterator[tuple[View, Array, float]]:
    """The views that had a say in the stack, the nodes in each, and their weights."""
    column_weight = stack.column_weight
    weights = {name: share * (1 - column_weight) for name, share in stack.views.items()}
    floor = min(MIN_VIEW_WEIGHT, max(column_weight, *weights.values()))
    for name, weight in weights.items():
        if weight >= floor:
            yield index.views[name], index.nodes_in(name), weight
    if index.standardized and column_weight >= floor:
        important = index.standardized.weighted(stack.importances, MAX_IMPORTANT_COLUMNS)
        view = principal_view(index.sample, important)
        yield view, index.on_nodes(lambda rows: view(rows.matrix)), column_weight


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
    trend = SmoothTrend().fit(rows[-N_FITTED:], probabilities[-N_FITTED:])
    values, vectors = leading_eigenpairs(trend.gradient_products(rows[-N_GRADIENTS:]))
    return vectors * np.sqrt(values.clip(0))


def _normalized(matrix: Array, covariance: Array) -> Array:
    return matrix / (np.sqrt(np.sum(matrix * (covariance @ matrix)).clip(0)) or 1)
