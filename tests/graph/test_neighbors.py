import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from semikernel.graph.neighbors import InvertedFileSearch, NeighborIndex


def cloud(n, width, seed=0):
    """Rows near a plane of five dimensions."""
    random = np.random.default_rng(seed)
    mixing = np.random.default_rng(0).normal(size=(5, width))
    return random.normal(size=(n, 5)) @ mixing + 0.05 * random.normal(size=(n, width))


@pytest.mark.parametrize("width", [3, 20])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, lambda X: 1e-30 * X, lambda X: X + 1e9])
def test_exact_search_equals_sorted_distances(width, form):
    X, queries = cloud(300, width), cloud(40, width, seed=1)
    _, found = NeighborIndex().fit(form(X)).query(form(queries), 7)
    assert_array_equal(found, cdist(queries, X).argsort()[:, :7])


def test_large_data_is_searched_approximately_and_finds_itself():
    X = cloud(15_000, 20)
    index = NeighborIndex().fit(X)
    distances, found = index.query(X[:300], 10)
    truth = cdist(X[:300], X).argsort()[:, :10]
    assert index.is_approximate
    assert np.mean([np.isin(a, b) for a, b in zip(found, truth, strict=True)]) > 0.98
    assert_array_equal(found[:, 0], np.arange(300))
    assert_allclose(distances, ((X[found] - X[:300, None]) ** 2).sum(axis=2))
    assert_array_equal(index.query(X[7:8], 10)[1], found[7:8])


def test_more_neighbors_than_the_nearest_cells_hold():
    X = cloud(600, 10)
    found = InvertedFileSearch(X)(X[:20], 200)
    assert found.min() >= 0
    assert all(len(set(row)) == 200 for row in found)


@pytest.mark.parametrize("n", [60, 15_000])
def test_a_repeated_row_is_not_its_own_neighbor(n):
    X = cloud(3, 10)[np.arange(n) % 3]
    distances, found = NeighborIndex().fit(X).query_fitted(5)
    assert not distances.any()
    assert (found != np.arange(n)[:, None]).all()


@pytest.mark.parametrize("width", [2, 20])
def test_a_query_too_far_to_square_still_has_neighbors(width):
    index = NeighborIndex().fit(np.random.default_rng(0).normal(size=(30, width)))
    with np.errstate(over="ignore"):
        distances, found = index.query(np.full((1, width), 1e307), 3)
    assert np.isinf(distances).all()
    assert (found < 30).all()
