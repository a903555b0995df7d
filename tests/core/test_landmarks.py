import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from semikernel.core.landmarks import METHODS, select_landmarks
from semikernel.core.rows import dense
from semikernel.kernels import RBF

X = np.random.default_rng(0).normal(size=(2000, 2))
KERNEL = RBF(1).fit(X)


def select(method, rank=40, rows=X, **options):
    return select_landmarks(rows, rank, method, kernel=KERNEL, **options)


@pytest.mark.parametrize("method", METHODS)
def test_landmarks_are_distinct_and_repeatable(method):
    assert len(np.unique(select(method), axis=0)) == 40
    assert_array_equal(select(method), select(method))
    assert not np.array_equal(select(method), select(method, random_state=1))
    assert_array_equal(select(method, rows=X[:7]), X[:7])
    assert dense(select(method, rows=sp.csr_array(X))).shape == (40, 2)


@pytest.mark.parametrize("method", ["uniform", "renyi"])
def test_these_landmarks_are_rows(method):
    assert not cdist(select(method), X).min(axis=1).any()


def test_kmeans_lowers_the_distance_to_landmarks():
    kmeans, uniform = (
        cdist(X, select(m), "sqeuclidean").min(1).mean() for m in ("kmeans", "uniform")
    )
    assert kmeans < 0.7 * uniform


def test_renyi_raises_the_entropy():
    renyi, uniform = (-np.log(KERNEL(select(method)).mean()) for method in ("renyi", "uniform"))
    assert renyi > uniform + 0.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rank", [3, 40])
def test_each_class_gives_a_landmark(method, rank):
    y = ["rare", "odd", *["common"] * 1000, *[None] * 998]
    landmarks = select(method, rank, y=y)
    assert len(landmarks) == rank
    assert not cdist(X[:2], landmarks).min(axis=1).any()


def test_bad_requests_name_the_remedy():
    with pytest.raises(ValueError, match="kmeans"):
        select("best")
    with pytest.raises(ValueError, match="kernel="):
        select_landmarks(X, 5, "renyi")
