import numpy as np
import pytest
from contracts import ClassifierContract
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

from semikernel import KernelCentroid, KernelKNN
from semikernel.kernels import RBF, Laplacian, Linear, Polynomial, kernel_to_distance

X, Y, _ = blobs(spread=5)
NEW = blobs(spread=5, seed=1)[0]


class TestKernelCentroid(ClassifierContract):
    def make(self):
        return KernelCentroid()


class TestKernelKNN(ClassifierContract):
    def make(self):
        return KernelKNN()


@pytest.mark.parametrize("shift", [0, 1e9])
def test_linear_centroid_equals_nearest_centroid(shift):
    predicted = KernelCentroid(Linear()).fit(X + shift, Y).predict(NEW + shift)
    assert_array_equal(predicted, NearestCentroid().fit(X, Y).predict(NEW))


@pytest.mark.parametrize("approximation", ["exact", "nystrom"])
def test_centroid_equals_its_formula(approximation):
    kernel = RBF(gamma=0.02)
    members = [X[label == Y] for label in range(3)]
    expected = [2 * kernel(NEW, rows).mean(axis=1) - kernel(rows).mean() for rows in members]
    model = KernelCentroid(kernel, approximation=approximation).fit(X, Y)
    assert_allclose(model.decision_function(NEW).T, expected, atol=1e-7)


def test_linear_knn_equals_scikit_learn():
    ours, theirs = KernelKNN(Linear(), n_neighbors=5).fit(X, Y), KNeighborsClassifier().fit(X, Y)
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=1e-7)


def test_knn_ranks_by_kernel_distance():
    kernel = Polynomial(3).fit(X)
    peer = KNeighborsClassifier(1, metric="precomputed").fit(kernel_to_distance(kernel(X)), Y)
    distances = kernel_to_distance(kernel(NEW, X), kernel.diag(NEW), kernel.diag(X))
    predicted = KernelKNN(kernel, n_neighbors=1).fit(X, Y).predict(NEW)
    assert_array_equal(predicted, peer.predict(distances))


@pytest.mark.parametrize("kernel", [RBF(), Laplacian()])
def test_similarity_weights_are_kernel_values(kernel):
    model = KernelKNN(kernel, n_neighbors=len(X), weights="similarity").fit(X, Y)
    votes = model.kernel_(NEW, X) @ np.eye(3)[Y]
    assert_allclose(model.predict_proba(NEW), votes / votes.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("kernel", [RBF(gamma=50), Laplacian(gamma=50)])
def test_tie_goes_to_the_nearer_row_even_under_a_narrow_kernel(kernel):
    model = KernelKNN(kernel, n_neighbors=2).fit([[0], [10]], ["a", "b"])
    assert model.predict([[4], [6]]).tolist() == ["a", "b"]


def test_unset_neighbor_count_is_best_by_leave_one_out():
    X, y, _ = blobs(40, 2, spread=8)
    scores = {k: KNeighborsClassifier(k).fit(X, y).score(None, y) for k in (1, 3, 5, 9, 15)}
    assert KernelKNN().fit(X, y).n_neighbors_ == max(scores, key=scores.get) > 1
