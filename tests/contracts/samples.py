"""Small data sets. All values are non-negative, so that every kernel takes them."""

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits

from semikernel.datasets import hide_labels


def blobs(n=90, n_classes=3, n_columns=4, spread=0.5, seed=0):
    """Equal groups so far apart that their neighbor graph is disconnected; X, y, partial y."""
    y = np.arange(n) % n_classes
    centers = 10 + 8 * (np.arange(n_columns) % n_classes == y[:, None])
    X = np.abs(centers + np.random.default_rng(seed).normal(0, spread, centers.shape))
    return X, y, hide_labels(y, per_class=5, random_state=seed)


def wide_sparse(n=600, n_columns=50_000):
    """Rows that share three columns with their group and have five more at random."""
    random = np.random.default_rng(0)
    y = np.arange(n) % 3
    columns = np.hstack([3 * y[:, None] + np.arange(3), random.integers(9, n_columns, (n, 5))])
    values = random.uniform(1, 2, columns.shape)
    X = sp.csr_matrix((values.ravel(), (np.arange(n).repeat(8), columns.ravel())), (n, n_columns))
    return X, y, hide_labels(y, per_class=5)


def digits():
    """500 images of raw 0 to 16 pixels, 50 of them labeled."""
    X, y = (part[:500] for part in load_digits(return_X_y=True))
    return X, y, hide_labels(y, per_class=5)
