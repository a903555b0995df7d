"""Turning a labeled set into a partly labeled one."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.types import Array, Seed


def hide_labels(
    y: Any, per_class: int | None = None, *, share: float | None = None, random_state: Seed = 0
) -> Array:
    """A copy of `y` that keeps only some labels of each class, chosen at random.

    Parameters
    ----------
    y : array-like of shape (n,)
    per_class
        Labels to keep in each class; 1 unless `share` is given.
    share
        The share of each class to keep instead, at least one row.

    Returns
    -------
    ndarray of shape (n,)
        Hidden rows hold -1 if the classes are integers from 0 up, and `None` otherwise.

    Examples
    --------
    >>> hide_labels([0, 0, 0, 1, 1, 1], per_class=2)
    array([-1,  0,  0,  1, -1,  1])
    """
    if share is None:
        per_class = 1 if per_class is None else per_class
        check_scalar(per_class, "per_class", (int, np.integer), min_val=1)
    elif per_class is not None or not 0 < share <= 1:
        raise InputError("Give either per_class, or a share above 0 and at most 1.")
    encoder = LabelEncoder().fit(y)
    codes, classes = encoder.encode(y), encoder.classes_
    random = check_random_state(random_state)
    kept = np.full(len(codes), UNLABELED)
    for code in range(len(classes)):
        rows = random.permutation(np.flatnonzero(codes == code))
        kept[rows[: per_class if share is None else max(round(share * len(rows)), 1)]] = code
    if classes.dtype.kind in "iu" and classes.min() >= 0:
        return np.append(classes.astype(int), -1)[kept]
    return np.array([*classes.tolist(), None], dtype=object)[kept]
