"""Toy sets on which unlabeled rows matter, and a way to hide labels.

The classes of the toy sets lie along curves. Each returns shuffled rows X and their classes y.
"""

from typing import Any

import numpy as np
from sklearn.datasets import make_moons
from sklearn.utils import check_random_state, check_scalar

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED, LabelEncoder
from semikernel.core.types import Array, Seed

__all__ = ["hide_labels", "make_concentric", "make_linked", "make_two_moons"]


def make_two_moons(
    n_samples: int = 500, *, noise: float = 0.05, random_state: Seed = 0
) -> tuple[Array, Array]:
    """Two interleaved half circles of radius 1, plus normal noise of deviation `noise`."""
    return make_moons(n_samples, noise=noise, random_state=random_state)


def make_linked(
    n_samples: int = 500, *, noise: float = 0.05, random_state: Seed = 0
) -> tuple[Array, Array]:
    """Two rings of radius 1 in three dimensions, each passing through the other's center."""
    cosine, sine, y = _around_circles(n_samples, 2)
    return _scatter(np.column_stack([cosine + y, sine * (1 - y), sine * y]), y, noise, random_state)


def make_concentric(
    n_samples: int = 500, *, n_classes: int = 2, noise: float = 0.05, random_state: Seed = 0
) -> tuple[Array, Array]:
    """Circles of radius 1, 2, … around the origin."""
    cosine, sine, y = _around_circles(n_samples, n_classes)
    return _scatter(np.column_stack([cosine, sine]) * (1 + y[:, None]), y, noise, random_state)


def _around_circles(n: int, n_classes: int) -> tuple[Array, Array, Array]:
    check_scalar(n_classes, "n_classes", (int, np.integer), min_val=1)
    check_scalar(n, "n_samples", (int, np.integer), min_val=n_classes)
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    return np.cos(angles), np.sin(angles), np.arange(n) % n_classes


def _scatter(X: Array, y: Array, noise: float, random_state: Seed) -> tuple[Array, Array]:
    random = check_random_state(random_state)
    order = random.permutation(len(y))
    return random.normal(X[order], noise), y[order]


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
