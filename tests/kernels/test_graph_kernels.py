"""Kernels on a neighbor graph."""

import numpy as np
import pytest
from contracts import KernelContract
from contracts.kernels import assert_positive_semidefinite
from contracts.samples import blobs
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist
from sklearn.manifold import Isomap

from semikernel import KernelKNN
from semikernel.datasets import hide_labels, make_concentric, make_linked, make_two_moons
from semikernel.kernels import Geodesic, Spectral

CLOUD, NEW = np.split(np.random.default_rng(0).random((70, 2)), [60])


def positive_part(gram, cutoff):
    values, vectors = np.linalg.eigh(gram)
    return vectors * (values * (values > -cutoff * values[0])) @ vectors.T


class TestSpectral(KernelContract):
    def make(self):
        return Spectral()

    def naive(self, kernel, X):
        distances = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
        tenth = np.sort(distances)[:, [9]]
        weights = np.exp(-3 * distances / tenth) * (distances <= tenth)
        weights = (weights + weights.T) / 2
        roots = np.sqrt(weights.sum(axis=1, keepdims=True))
        values, vectors = np.linalg.eigh(np.eye(len(X)) - weights / roots / roots.T)
        features = vectors / roots / (values + 0.02 * values[values > 1e-6][:60].max())
        return 1 - cdist(*2 * [features - features.mean(axis=0)], "cosine")


class TestGeodesic(KernelContract):
    def make(self):
        return Geodesic(rank=50)

    def naive(self, kernel, X):
        squared = kernel.distances(X) ** 2
        return positive_part(np.exp(-2 * squared / squared.mean()), cutoff=0.1)


@pytest.mark.parametrize(
    "options", [{"n_neighbors": 5}, {"radius": 0.3}, {"radius": 0.3, "power": 2}]
)
@pytest.mark.parametrize("approximation", ["exact", "nystrom"])
def test_distances_equal_floyd_warshall(options, approximation):
    def edges(rows, count):
        distances = cdist(rows, CLOUD)
        reach = options.get("radius", np.sort(distances)[:, [count - 1]])
        return np.where(distances <= reach, distances ** options.get("power", 1), np.inf)

    paths = floyd_warshall(edges(CLOUD, 6), directed=False)
    kernel = Geodesic(**options, approximation=approximation, rank=10).fit(CLOUD)
    assert_allclose(kernel.distances(CLOUD), paths)
    from_new = (edges(NEW, 5)[:, :, None] + paths).min(axis=1)
    assert_allclose(kernel.distances(NEW, CLOUD), from_new)
    among_new = (from_new[:, None] + edges(NEW, 5)).min(axis=2)
    assert_allclose(kernel.distances(NEW), among_new * (1 - np.eye(10)))


def test_features_equal_isomap():
    ours, theirs = (
        Geodesic(6, form="centered", n_components=3).fit(CLOUD),
        Isomap(n_neighbors=6, n_components=3),
    )
    assert_allclose(abs(ours.transform(NEW)), abs(theirs.fit(CLOUD).transform(NEW)), atol=1e-9)


def test_centered_form_equals_its_formula():
    kernel, centering = Geodesic(form="centered", cutoff=0).fit(CLOUD), np.eye(60) - 1 / 60
    gram = -centering @ kernel.distances(CLOUD) ** 2 @ centering / 2
    assert_allclose(kernel(CLOUD), positive_part(gram, cutoff=0), atol=1e-7)


def test_landmarks_are_near_the_exact_kernel():
    X = make_two_moons(400)[0]
    exact, rough = (
        np.sqrt(cdist(*2 * [Geodesic(approximation=name, rank=60).fit_transform(X)], "sqeuclidean"))
        for name in ("exact", "nystrom")
    )
    assert np.corrcoef(exact.ravel(), rough.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("options", [{}, {"radius": 2.5}, {"approximation": "nystrom", "rank": 20}])
def test_far_groups_are_further_apart_than_any_rows_within_one(options):
    X, y, _ = blobs(120, 4)
    kernel = Geodesic(**options).fit(X)
    distances, same = kernel.distances(X), y[:, None] == y
    assert kernel.n_connected_components_ == 4
    assert distances[same].max() < distances[~same].min() <= distances.max() < np.inf
    assert np.isfinite(kernel.transform(X)).all()


def test_components_are_joined_at_their_closest_pairs():
    X = np.array([0, 1, 10, 11, 30, 31, 100, 101.0])[:, None]
    assert_allclose(Geodesic(1).fit(X).distances(X), cdist(X, X))


def test_ring_is_repaired_and_the_repair_is_reported():
    angles = np.arange(12) * np.pi / 6
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    kernel = Geodesic(2, form="centered").fit(X)
    steps = np.minimum(np.arange(12), 12 - np.arange(12))
    values = np.fft.fft(-(steps**2.0)).real[1:]  # the eigenvalues of a circulant matrix
    assert kernel.negative_share_ == pytest.approx(-values[values < 0].sum() / abs(values).sum())
    assert_positive_semidefinite(kernel(X))


def test_one_distinct_row():
    assert not Geodesic(form="centered").fit(np.ones((5, 2)))([[1, 1], [2, 2]]).any()


def test_too_wide_a_radius_is_refused():
    with pytest.raises(ValueError, match="smaller radius"):
        Geodesic(radius=10).fit(make_two_moons(1100)[0])


@pytest.mark.parametrize("make", [make_two_moons, make_linked, make_concentric])
def test_one_label_a_class_suffices_on_the_toy_sets(make):
    X, y = make()
    partial = hide_labels(y)
    assert KernelKNN(Geodesic()).fit(X, partial).score(X, y) == 1
    assert KernelKNN().fit(X, partial).score(X, y) < 0.95
