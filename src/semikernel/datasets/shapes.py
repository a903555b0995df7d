"""Classes that lie along curves. Each function returns shuffled rows X and their classes y."""

import numpy as np
from sklearn.datasets import make_moons
from sklearn.utils import check_random_state, check_scalar

from semikernel.core.types import Array, Seed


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
