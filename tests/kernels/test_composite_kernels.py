"""Kernels made of other kernels."""

import numpy as np
import pytest
from contracts import KernelContract
from contracts.samples import blobs
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from semikernel import LSSVM, load, save
from semikernel.datasets import hide_labels, make_two_moons
from semikernel.kernels import (
    RBF,
    BaggedCluster,
    Laplacian,
    Linear,
    Neighborhood,
    Precomputed,
    Spectral,
    Transformed,
)
from semikernel.model_selection import LabeledKFold


def fitted_gram(kernel, X):
    return kernel.fit(X)(X)


class TestSum(KernelContract):
    def make(self):
        return sum([RBF(), np.float64(3) * Laplacian()])

    def naive(self, kernel, X):
        return fitted_gram(RBF(), X) + 3 * fitted_gram(Laplacian(), X)


class TestProduct(KernelContract):
    def make(self):
        return RBF() * Laplacian()

    def naive(self, kernel, X):
        return fitted_gram(RBF(), X) * fitted_gram(Laplacian(), X)


class TestTransformed(KernelContract):
    exempt = {
        "test_save_and_load": "a model file does not hold other libraries' transformers",
    }

    def make(self):
        return Transformed(StandardScaler(), Linear())

    def naive(self, kernel, X):
        return np.inner(*2 * [(X - X.mean(axis=0)) / X.std(axis=0)])


class TestBaggedCluster(KernelContract):
    exempt = {"test_row_order_changes_nothing": "k-means starts from rows at random positions"}

    def make(self):
        return BaggedCluster(n_clusters=(2, 6), n_runs=3)

    def naive(self, kernel, X):
        runs = [cdist(X, centers).argmin(axis=1) for centers in kernel.centers_]
        return fitted_gram(RBF(), X) * np.mean([run[:, None] == run for run in runs], axis=0)


class TestNeighborhood(KernelContract):
    def make(self):
        return Neighborhood(n_neighbors=4, rank=50)

    def naive(self, kernel, X):
        averaging = (cdist(X, X).argsort().argsort() < 4) / 4
        return averaging @ fitted_gram(RBF(), X) @ averaging.T


def test_neighborhood_of_new_rows_under_the_base_kernels_distance():
    X, new = blobs(spread=3)[0], blobs(10, spread=3, seed=1)[0]
    averaging = (cdist(new, X, "cityblock").argsort().argsort() < 5) / 5
    expected = averaging @ fitted_gram(Laplacian(), X) @ averaging.T
    assert_allclose(Neighborhood(Laplacian(), 5).fit(X)(new), expected, atol=1e-8)
    averaging = (cdist(new, X).argsort().argsort() < 5) / 5
    assert_allclose(Neighborhood(Linear(), 5).fit(X).transform(new), averaging @ X)


def test_neighborhood_on_landmarks_is_near_the_formula():
    X = make_two_moons(2100)[0]
    means = np.array([X[row.argsort()[:10]] for row in cdist(X[:20], X)]).reshape(-1, 2)
    kernel = Neighborhood().fit(X)
    expected = kernel.kernel_(means).reshape(20, 10, 20, 10).mean(axis=(1, 3))
    assert not kernel.is_exact_
    assert_allclose(kernel(X[:20]), expected, atol=1e-4)


def test_sum_of_feature_kernels_has_their_features():
    X = blobs()[0]
    kernel = (4 * Linear() + Linear()).fit(X)
    assert_allclose(kernel.transform(X), np.hstack([2 * X, X]))
    assert not hasattr(Linear() + RBF(), "transform")


def test_negative_weight_is_refused():
    with pytest.raises(ValueError, match="at least 0"):
        (-1 * RBF()).fit([[0.0]])


def test_clusters_of_row_numbers_are_refused():
    with pytest.raises(ValueError, match="Precomputed"):
        BaggedCluster(Precomputed(np.eye(30))).fit(np.arange(30)[:, None])


def test_kernel_on_texts():
    texts = ["red apple", "green apple", "apple pie", "fast car", "red car", "car wheel"]
    model = LSSVM(Transformed(TfidfVectorizer(), Linear())).fit(texts, [0, -1, -1, 1, -1, -1])
    assert model.predict(["an apple", "a car"]).tolist() == [0, 1]


def test_nested_parameters_reach_a_grid_search():
    X, y = make_two_moons(200)
    model = LSSVM(BaggedCluster(Neighborhood(RBF()), n_clusters=1, n_runs=1), ridge=0.01)
    grid = {"kernel__kernel__kernel__gamma": [1e-4, 5]}
    search = GridSearchCV(model, grid, cv=LabeledKFold(2)).fit(X, hide_labels(y, 20))
    assert search.best_estimator_.kernel_.parts[0].kernel_.gamma_ == 5


def test_frozen_kernel_is_shared_and_never_refitted(tmp_path):
    X, _, partial = blobs()
    frozen = Spectral().fit(X).freeze()
    graph = frozen.kernel.graph_
    model = LSSVM(frozen).fit(X[:60], partial[:60])
    assert model.kernel_.kernel.graph_ is graph
    save(model, tmp_path / "model.skm")
    assert_allclose(load(tmp_path / "model.skm").decision_function(X), model.decision_function(X))
