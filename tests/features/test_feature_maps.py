import numpy as np
import pandas as pd
import pytest
from contracts.base import TransformerContract
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from semikernel.features import Nystrom, RandomFourier, Reduced
from semikernel.features.nystrom import NystromRidge
from semikernel.kernels import RBF, ChiSquared, Geodesic, Laplacian, Linear, Polynomial, Spectral

X = np.random.default_rng(0).uniform(0, 3, (300, 4))
MAPS = [Nystrom, Reduced, RandomFourier]


class TestNystrom(TransformerContract):
    def make(self):
        return Nystrom(rank=200)


class TestReduced(TransformerContract):
    def make(self):
        return Reduced(rank=200)


class TestRandomFourier(TransformerContract):
    exempt = {"test_sparse_equals_dense": "dense rows are centered, which shifts the phases"}

    def make(self):
        return RandomFourier(rank=50)


def test_nystrom_gives_the_kernel_of_scikit_learn_on_its_landmarks():
    peer = Nystroem(gamma=0.5, n_components=150, random_state=0).fit(X)
    features, expected = (
        Nystrom(RBF(0.5), landmarks=peer.components_).fit_transform(X),
        peer.transform(X),
    )
    assert_allclose(features @ features.T, expected @ expected.T, atol=1e-8)


@pytest.mark.parametrize(
    "kernel", [Linear(), Polynomial(), Laplacian(), ChiSquared(), Geodesic(), Spectral(rank=20)]
)
def test_nystrom_on_all_rows_gives_any_kernel(kernel):
    model = Nystrom(kernel).fit(X)
    features, gram = model.transform(X), model.kernel_(X)
    assert_allclose(features @ features.T, gram, atol=1e-6 * gram.max())


def test_repeated_landmarks_change_nothing():
    once, twice = (
        Nystrom(RBF(1), landmarks=X[:9].repeat(n, axis=0)).fit_transform(X) for n in (1, 2)
    )
    assert twice.shape == once.shape
    assert_allclose(twice @ twice.T, once @ once.T, atol=1e-10)


def test_leading_features_need_only_leading_landmarks():
    model = Nystrom(rank=50).fit(X)
    assert_allclose(model.leading(7).transform(X), model.transform(X)[:, :7], atol=1e-12)


def test_reduced_is_the_kernel_at_the_landmarks():
    model = Reduced(RBF(0.5), rank=20, landmarks="kmeans").fit(X)
    assert_allclose(model.transform(X), rbf_kernel(X, model.landmarks_, gamma=0.5))


def test_fourier_converges_to_the_kernel():
    features = RandomFourier(RBF(0.5), rank=20_000).fit_transform(X[:40])
    assert_allclose(features @ features.T, rbf_kernel(X[:40], gamma=0.5), atol=0.04)


def test_fourier_refuses_an_unknown_spectrum():
    with pytest.raises(ValueError, match="Polynomial"):
        RandomFourier(Polynomial()).fit(X)


@pytest.mark.parametrize("kind", MAPS)
@pytest.mark.parametrize("gamma", [0.001, 1, 1000])
def test_float32_rows_keep_four_digits(kind, gamma):
    single = X.astype(np.float32) + 500
    model = kind(RBF(gamma), rank=100).fit(single)
    assert model.transform(single).dtype == np.float32
    assert_allclose(model.transform(single), model.transform(single.astype(float)), atol=3e-4)


@pytest.mark.parametrize("kind", MAPS)
def test_moments_and_dot_equal_those_of_the_features(kind):
    model = kind(rank=30).fit(X)
    features, weights = model.transform(X), np.arange(30.0)
    expected = features.T @ features, features.sum(axis=0), features.T @ X
    for actual, wanted in zip(model.moments(X, X), expected, strict=True):
        assert_allclose(actual, wanted, atol=1e-8)
    assert_allclose(model.dot(X, weights), features @ weights, atol=1e-10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("landmarks", ["uniform", "kmeans", "renyi"])
def test_pipeline_on_a_frame_with_a_continuous_target(landmarks):
    frame, target = pd.DataFrame(X).add_prefix("x"), np.sin(X[:, 0])
    features = Nystrom(rank=60, landmarks=landmarks).set_output(transform="pandas")
    pipeline = make_pipeline(features, Ridge(0.01)).fit(frame, target)
    assert pipeline.score(frame, target) > 0.98
    assert pipeline[-1].feature_names_in_[0] == "nystrom0"


def test_stratify_reaches_each_class():
    rows, _, _ = blobs(3000)
    y = np.r_[[0, 1], np.full(len(rows) - 2, -1)]
    assert_array_equal(Reduced(rank=8, stratify=True).fit(rows, y).landmarks_[:2], rows[:2])


def ridge_problem():
    rows = np.random.default_rng(0).normal(size=(60, 3))
    kernel = RBF().fit(rows)
    return rows, np.sin(rows[:, :2]), kernel, NystromRidge(kernel, kernel.embed(rows[:15]), 0.3)


def test_nystrom_ridge_is_ridge_regression_on_nystrom_features():
    rows, targets, kernel, regression = ridge_problem()
    features = Nystrom(landmarks=rows[:15]).approximate(kernel, rows).transform(rows)
    expected = Ridge(0.3, fit_intercept=False).fit(features, targets).predict(features)
    coefficients = regression.coefficients(kernel.embed(rows), targets)
    assert_allclose(kernel(rows, rows[:15]) @ coefficients, expected, atol=1e-6)


def test_nystrom_ridge_counts_a_row_of_weight_two_twice_and_is_left_as_it_was():
    rows, targets, kernel, regression = ridge_problem()
    basis, twice = kernel(rows, rows[:15]), np.r_[:60, :20]
    weighted = regression.with_rows(basis[:20], weight=2).with_rows(basis[20:])
    expected = regression.coefficients(kernel.embed(rows[twice]), targets[twice])
    assert_allclose(weighted.solve(basis[twice].T @ targets[twice]), expected)
