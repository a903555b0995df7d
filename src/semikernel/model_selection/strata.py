"""Dealing rows into folds. It needs none of scikit-learn's splitters, which are slow to import."""

import numpy as np

from semikernel.core.types import Array

#: The fold of a row that is never held out.
NO_FOLD = -1


def stratified_folds(strata: Array, n_folds: int, tie_breaks: Array | None = None) -> Array:
    """A fold for each row, such that every stratum is spread evenly over the folds.

    The rows are dealt like cards, one stratum after the other. Within a stratum they go in the
    order of `tie_breaks`, or else in their own order.

    Examples
    --------
    >>> stratified_folds(np.array([1, 0, 1, 0, 0]), 2).tolist()
    [1, 0, 0, 1, 0]
    """
    keys = (strata,) if tie_breaks is None else (tie_breaks, strata)
    return np.lexsort(keys).argsort() % n_folds
