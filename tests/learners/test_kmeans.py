import numpy as np
import pytest
from contracts import ClustererContract
from contracts.samples import blobs, wide_sparse
from numpy.testing import assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from semikernel import KernelKMeans
from semikernel.datasets import make_concentric
from semikernel.kernels import Geodesic, Linear

X, Y, PARTIAL = blobs(spread=4)


class TestKernelKMeans(ClustererContract):
    def make(self):
        return KernelKMeans(n_clusters=3, n_init=2)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_linear_kernel_equals_k_means(init):
    ours = KernelKMeans(Linear(), 5, init=init).fit(X)
    theirs = KMeans(5, init=init, n_init=5, random_state=0).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.score(X) == pytest.approx(-theirs.inertia_)


def test_result_is_a_fixed_point_of_lloyds_iteration_on_the_gram_matrix():
    model = KernelKMeans(n_clusters=4).fit(X)
    gram, members = model.kernel_(X), np.eye(4)[model.labels_] / np.bincount(model.labels_)
    distances = 1 - 2 * gram @ members + np.diag(members.T @ gram @ members)
    assert_array_equal(distances.argmin(axis=1), model.labels_)
    assert model.score(X) == pytest.approx(-distances.min(axis=1).sum())


def test_geodesic_kernel_separates_circles():
    X, y = make_concentric()
    assert adjusted_rand_score(KernelKMeans(Geodesic(), 2).fit_predict(X), y) == 1


def test_labels_start_and_number_the_clusters():
    X, y, partial = blobs()
    assert_array_equal(KernelKMeans(n_clusters=3, init="labels").fit_predict(X, partial), y)
    with pytest.raises(ValueError, match="y has 3"):
        KernelKMeans(init="labels").fit(X, partial)


def test_sparse_rows_equal_k_means():
    X, _, partial = wide_sparse()
    expected = KMeans(3, n_init=5, random_state=0).fit_predict(X)
    assert_array_equal(KernelKMeans(Linear(), 3).fit_predict(X), expected)
    seeded = KernelKMeans(Linear(), 3, init="labels").fit_predict(X, partial)
    assert adjusted_rand_score(seeded, expected) == 1
