import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

from semikernel.graph.affinity import NeighborGraph
from semikernel.graph.spectrum import laplacian_spectrum

X = np.random.default_rng(0).normal(size=(80, 4))


def test_mutual_graph_equals_its_formula():
    squared = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    ordered = np.sort(squared)
    scaled = np.where(squared <= ordered[:, [14]], squared, np.inf)
    scaled /= np.sqrt(ordered[:, :10]).mean(axis=1)
    tenth = np.sort(scaled)[:, [9]]
    directed = np.exp(-3 * scaled / tenth) * (scaled <= tenth)
    expected = np.minimum(directed, directed.T) + 0.05 * (directed + directed.T)
    assert_allclose(NeighborGraph(mutual=True).fit(X).affinity_.toarray(), expected)


def test_diffusion_is_a_random_walk_in_which_copies_share_a_node():
    graph = NeighborGraph().fit(np.vstack([X, X[:1]]))
    values = np.random.default_rng(1).random((81, 2))
    start = np.vstack([values[[0, 80]].mean(axis=0), values[1:80]])
    walk = graph.affinity_.toarray() / graph.affinity_.sum(axis=1)[:, None]
    assert_allclose(graph.diffuse(values, 2), (walk @ walk @ start)[[*range(80), 0]])


@pytest.mark.parametrize("n_components", [1, 25])
def test_spectrum_equals_the_dense_one(n_components):
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    rows[:, 0] += 100 * (np.arange(1000) % n_components)
    affinity = NeighborGraph().fit(rows).affinity_
    matrix = laplacian(affinity.toarray(), normed=True)
    values, vectors = laplacian_spectrum(affinity, 40, tolerance=0.01)
    half = len(values) // 2
    assert len(values) == 40 + n_components
    assert (values < 1e-5).sum() == n_components
    assert_allclose(values[:half], np.linalg.eigvalsh(matrix)[:half], atol=1e-4)
    assert_allclose(matrix @ vectors[:, :half], vectors[:, :half] * values[:half], atol=2e-3)
