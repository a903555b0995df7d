"""The smallest eigenpairs of a graph's normalized Laplacian."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra, reverse_cuthill_mckee

from semikernel.core.linalg import leading_eigenpairs, whitening
from semikernel.core.rows import draw_seed, sample_indices
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Seed
from semikernel.graph.affinity import normalized_affinity

MAX_DENSE_NODES = 600
MAX_ROUNDS = 4
FILTER_COLUMNS = 64


def laplacian_spectrum(
    affinity: sp.csr_array, rank: int, random_state: Seed = 0, tolerance: float = 0.3
) -> tuple[Array, Array]:
    """Eigenvalues, ascending, and eigenvectors: `rank` of them, plus one for each component.

    A large graph starts from the eigenvectors of a coarse copy and refines them all at once,
    by Chebyshev filtering and Rayleigh–Ritz. Unlike Lanczos, that finds every copy of a repeated
    eigenvalue. It stops when the lower half has residuals under `tolerance` times the largest
    eigenvalue.
    """
    n = affinity.shape[0]
    n_components, components = connected_components(affinity, directed=False)
    count = min(rank + min(n_components, rank), n)
    if n <= max(MAX_DENSE_NODES, 2 * count):
        values, vectors = leading_eigenpairs(normalized_affinity(affinity).toarray(), count)
        return np.maximum(1 - values, 0), vectors

    order = reverse_cuthill_mckee(affinity, symmetric_mode=True)  # neighbors share the cache
    affinity = affinity[order][:, order]
    operator = normalized_affinity(affinity).astype(np.float32)
    values, vectors = _coarse_spectrum(affinity, components[order], count, random_state)
    if n_components > 1:  # one with few seeds lacks directions, which filtering cannot create
        spare = vectors[:, -(count // 4 + 1) :]
        noise = np.random.default_rng(draw_seed(random_state)).standard_normal(spare.shape, "f")
        spare += noise / n**0.5
    for _ in range(MAX_ROUNDS):
        vectors = _filter(operator, vectors, cutoff=float(values[-1]))
        values, vectors, residuals = _rayleigh_ritz(operator, vectors)
        if residuals[: len(values) // 2].max() < tolerance * values[-1]:
            break
    return values, vectors[np.argsort(order)]


def _coarse_spectrum(
    affinity: sp.csr_array, components: Array, count: int, random_state: Seed
) -> tuple[Array, Array]:
    """Merge each node into the nearest of some seeds, and solve that graph in its place."""
    n = affinity.shape[0]
    seeds = sample_indices(n, int(np.clip(n // 40, 2 * count, 5 * count)), random_state)
    lengths = affinity.copy()
    lengths.data = 1 / lengths.data
    nearest = dijkstra(lengths, indices=seeds, min_only=True, return_predecessors=True)[2]
    # Components without a seed become cells; a great many of them have to share.
    nearest = np.where(nearest < 0, -1 - components % count, nearest)
    cells = np.unique(nearest, return_inverse=True)[1]
    members = sp.csr_array((np.ones(n), (np.arange(n), cells)))
    coarse = members.T @ affinity @ members
    values, vectors = leading_eigenpairs(normalized_affinity(coarse).toarray(), count)
    shares = np.sqrt(affinity.sum(axis=1) / coarse.sum(axis=1)[cells]).astype(np.float32)
    return 1 - values, vectors.astype(np.float32)[cells] * shares[:, None]


def _filter(operator: sp.csr_array, vectors: Array, cutoff: float) -> Array:
    """Apply a Chebyshev polynomial that damps Laplacian eigenvalues above `cutoff`."""
    cutoff = min(max(cutoff, 1e-4), 1.0)
    # The lowest vectors gain about e⁷ on the highest: more would drown those in float32.
    degree = int(np.clip(7 / np.arccosh((2 + cutoff) / (2 - cutoff)), 2, 60))
    identity = sp.eye_array(operator.shape[0], dtype=np.float32)
    doubled = ((4 * operator + 2 * cutoff * identity) / (2 - cutoff)).astype(np.float32)

    def recurrence(start: int) -> Array:
        previous = np.ascontiguousarray(vectors[:, start : start + FILTER_COLUMNS])
        current = doubled @ previous / 2
        for _ in range(degree - 1):
            following = doubled @ current
            following -= previous
            previous, current = current, following
        return current / np.linalg.norm(current, axis=0)

    return np.hstack(list(thread_map(recurrence, range(0, vectors.shape[1], FILTER_COLUMNS))))


def _rayleigh_ritz(operator: sp.csr_array, vectors: Array) -> tuple[Array, Array, Array]:
    """The best eigenpairs within the span of `vectors`, and their residual norms."""
    image = vectors - operator @ vectors
    basis = whitening((vectors.T @ vectors).astype(np.float64), cutoff=1e-6)
    values, rotation = np.linalg.eigh(basis.T @ (vectors.T @ image) @ basis)
    rotation = basis @ rotation
    image_norms = np.einsum("ij,ij->j", rotation, (image.T @ image) @ rotation)
    residuals = np.sqrt(np.maximum(image_norms - values**2, 0))
    return np.maximum(values, 0), vectors @ rotation.astype(np.float32), residuals
