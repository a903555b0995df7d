import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel

from semikernel import KSC, MSSKSCClustering
from semikernel.datasets import hide_labels
from semikernel.kernels import RBF


def blobs(n=200, k=4):
    return make_blobs(n, 5, centers=k, random_state=0)


def test_ksc_identities():
    X, _ = blobs()
    model, gram = KSC(4, RBF(0.02)).fit(X), rbf_kernel(X, gamma=0.02)
    alphas, degrees = model.weights_, gram.sum(axis=1)
    assert_allclose(alphas.sum(axis=0), 0, atol=1e-10)
    assert_allclose(model.project(X), model.eigenvalues_ * degrees[:, None] * alphas, atol=1e-10)
    centering = np.eye(len(X)) - 1 / degrees / np.sum(1 / degrees)
    spectrum = np.sort(np.linalg.eigvals(centering @ gram / degrees[:, None]).real)[::-1]
    assert_allclose(model.eigenvalues_, spectrum[:3])


def test_ksc_dual_equals_primal():
    X, _ = blobs()
    dual, primal = (KSC(4, RBF(0.02), approximation=a).fit(X) for a in ("exact", "nystrom"))
    assert_allclose(primal.eigenvalues_, dual.eigenvalues_, atol=1e-7)
    assert_allclose(np.abs(primal.project(X)), np.abs(dual.project(X)), atol=1e-6)


def test_sign_codebook_holds_the_most_frequent_patterns():
    X, y = make_blobs([90, 60, 30], centers=[[0, 0], [9, 0], [0, 14]], random_state=0)
    model = KSC(3, RBF(0.1), assignment="sign").fit(X)
    signs = np.sign(model.project(X))
    patterns, counts = np.unique(signs, axis=0, return_counts=True)
    assert {*map(tuple, model.codebook_)} == {*map(tuple, patterns[np.argsort(-counts)[:3]])}
    assert_array_equal(model.labels_, (signs[:, None] != model.codebook_).sum(axis=2).argmin(1))
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize(
    ("X", "y"),
    [
        blobs(k=3),
        blobs(k=6),
        make_moons(300, noise=0.05, random_state=0),
        make_circles(300, noise=0.04, factor=0.5, random_state=0),
    ],
)
def test_count_and_bandwidth_come_from_the_data(X, y):
    assert adjusted_rand_score(y, KSC().fit_predict(X)) > 0.98


@pytest.mark.parametrize("approximation", ["nystrom", "reduced", "fourier"])
def test_approximations_cluster_new_rows(approximation):
    X, y = blobs(3000)
    model = KSC(4, approximation=approximation, rank=100).fit(X[:2500])
    assert adjusted_rand_score(y[2500:], model.predict(X[2500:])) == 1


@pytest.mark.parametrize("n_clusters", [5, None])
def test_two_labeled_classes_and_five_clusters(n_clusters):
    X, y = blobs(k=5)
    partial = np.where(y >= 3, hide_labels(y, per_class=2), -1)
    model = MSSKSCClustering(n_clusters).fit(X, partial)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert_array_equal(model.classes_[model.labels_[y >= 3]], y[y >= 3])


def test_labels_decide_between_equally_good_clusterings():
    corners = np.array([[0, 0], [0, 6], [6, 0], [6, 6]])
    X, corner = make_blobs(200, centers=corners, random_state=0)
    for side in (corners[corner] // 6).T:
        partial = np.where(np.arange(len(X)) < 20, side, -1)
        assert np.mean(MSSKSCClustering(2).fit_predict(X, partial) == side) > 0.98


def test_labels_on_half_the_digits_help():
    X, y = (part[:500] for part in load_digits(return_X_y=True))
    guided = MSSKSCClustering(10).fit_predict(X, np.where(y % 2, hide_labels(y, per_class=10), -1))
    assert adjusted_rand_score(y, guided) > adjusted_rand_score(y, KSC(10).fit_predict(X))


@pytest.mark.parametrize("parameters", [{"n_clusters": 0}, {"assignment": "vote"}])
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        KSC(**parameters).fit(blobs()[0])
