import numpy as np
import pytest
from contracts import ClassifierContract
from contracts.samples import blobs, wide_sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeClassifier

from semikernel import LSSVM
from semikernel.core.labels import sign_codes
from semikernel.kernels import RBF, Linear, Spectral
from semikernel.kernels.conversions import center
from semikernel.learners.lssvm import RIDGES


class TestLSSVM(ClassifierContract):
    def make(self):
        return LSSVM()


@pytest.mark.parametrize(("n_classes", "n_columns"), [(2, 4), (3, 4), (3, 400)])
def test_linear_kernel_equals_ridge_classifier(n_classes, n_columns):
    X, y, _ = blobs(60, n_classes, n_columns, spread=5)
    ours, theirs = LSSVM(Linear(), ridge=30).fit(X, y), RidgeClassifier(alpha=30).fit(X, y)
    assert_allclose(ours.decision_function(X + 1), theirs.decision_function(X + 1), atol=1e-9)


@pytest.mark.parametrize("approximation", ["exact", "nystrom"])
def test_equals_the_bordered_system(approximation):
    X, y, _ = blobs(40, spread=4)
    gram, ones = RBF(gamma=0.05)(X), np.ones((40, 1))
    system = np.block([[gram + 0.1 * np.eye(40), ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.vstack([sign_codes(y, 3), np.zeros(3)]))
    model = LSSVM(RBF(gamma=0.05), ridge=0.1, approximation=approximation).fit(X, y)
    assert_allclose(model.decision_function(X), np.hstack([gram, ones]) @ solution, atol=1e-7)


@pytest.mark.parametrize("kernel", [RBF(), Linear()])
def test_unset_ridge_minimizes_generalized_cross_validation(kernel):
    X, y, _ = blobs(50, spread=5)
    model = LSSVM(kernel).fit(X, y)
    gram, codes = center(model.kernel_(X)), sign_codes(y, 3)

    def error(ridge):
        residual = np.eye(50) - 1 / 50 - gram @ np.linalg.inv(gram + ridge * np.eye(50))
        return np.square(residual @ codes).sum() / np.trace(residual) ** 2

    assert model.ridge_ == pytest.approx(min(RIDGES * np.trace(gram) / 50, key=error))
    given = LSSVM(kernel, ridge=model.ridge_).fit(X, y)
    assert_allclose(model.decision_function(X), given.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("approximation", ["exact", "nystrom"])
def test_copies_of_rows_do_not_make_it_interpolate(approximation):
    X, y, _ = blobs(90, spread=5)
    once, twice, some = (
        LSSVM(RBF(gamma=0.01), approximation=approximation).fit(X[rows], y[rows])
        for rows in (np.r_[:90], np.r_[:90, :90], np.r_[:90, :10])
    )
    assert_allclose(twice.decision_function(X + 1), once.decision_function(X + 1), atol=1e-6)
    assert 0.2 < some.ridge_ / once.ridge_ < 5


@pytest.mark.parametrize(
    ("kernel", "approximation", "resolved"),
    [
        (RBF(), "auto", "nystrom"),
        (RBF(), "reduced", "reduced"),
        (RBF(), "fourier", "fourier"),
        (Spectral(rank=10), "auto", "exact"),
    ],
)
def test_many_labels_go_to_the_primal(kernel, approximation, resolved):
    X, y, _ = blobs(300)
    model = LSSVM(kernel, approximation=approximation, rank=50).fit(X, y)
    assert model.approximation_ == resolved
    assert model.score(X, y) == 1


def test_ridge_must_be_positive():
    with pytest.raises(ValueError, match="ridge must be positive"):
        LSSVM(ridge=0).fit(*blobs()[:2])


def test_wide_sparse_rows_with_many_labels_equal_ridge_classifier():
    X, y, _ = wide_sparse(2010)
    ours, theirs = LSSVM(Linear(), ridge=5).fit(X, y), RidgeClassifier(alpha=5, tol=1e-8).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert LSSVM(Linear()).fit(X, y).score(X, y) == 1
