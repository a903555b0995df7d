"""A map of the rows in two dimensions, on which neighbors stay neighbors."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from semikernel.core.types import Array
from semikernel.graph.neighbors import NeighborIndex

N_NEIGHBORS, N_STRANGERS, N_STEPS = 10, 20, 300


def layout(points: Array) -> Array:
    """Positions in the unit square.

    From the first two principal components, each row is pulled toward its neighbors and pushed
    from random rows, with the forces of UMAP's loss (McInnes et al. 2018) at a = b = 1.
    """
    n = len(points)
    neighbors = NeighborIndex().fit(points).query_fitted(N_NEIGHBORS)[1].T
    random = np.random.default_rng(0)
    # As complex numbers, both coordinates move in one operation.
    start = randomized_svd(points - points.mean(axis=0), 2, random_state=0)[0] * 3 * n**0.5
    jitter = random.normal(0, 0.1, (2, n))
    z = (start[:, 0] + jitter[0] + 1j * (start[:, -1] + jitter[1])).astype(np.complex64)
    for rate in np.linspace(1, 0, N_STEPS, endpoint=False, dtype=np.float32):
        to_neighbors = z[neighbors] - z
        pulls = to_neighbors / (1 + np.abs(to_neighbors) ** 2)
        force = pulls.sum(axis=0)
        np.subtract.at(force, neighbors.ravel(), pulls.ravel())
        from_strangers = z - z[random.integers(n, size=(N_STRANGERS, n))]
        squared = np.abs(from_strangers) ** 2
        force += 4 * (from_strangers / ((0.1 + squared) * (1 + squared))).sum(axis=0)
        z += rate * (0.5 * force - 0.002 * z)  # a faint pull to the middle keeps islands in sight
    positions = np.column_stack([z.real, z.imag])
    return (positions - positions.min(axis=0)) / np.ptp(positions, axis=0)
