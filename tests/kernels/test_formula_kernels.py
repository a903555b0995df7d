"""Kernels that are a formula of two rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from contracts import KernelContract
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import chi2_kernel

from semikernel.kernels import RBF, ChiSquared, Laplacian, Linear


class TestLinear(KernelContract):
    exempt = {"test_shifting_changes_nothing": "an inner product depends on the origin"}

    def make(self):
        return Linear()

    def naive(self, kernel, X):
        return (X[:, None] * X).sum(axis=2)


class TestRBF(KernelContract):
    def make(self):
        return RBF()

    def naive(self, kernel, X):
        distances = np.square(X[:, None] - X).sum(axis=2)
        return np.exp(-2 * distances / distances.mean())


class TestLaplacian(KernelContract):
    def make(self):
        return Laplacian()

    def naive(self, kernel, X):
        distances = np.abs(X[:, None] - X).sum(axis=2)
        return np.exp(-2 * distances / distances.mean())


class TestChiSquared(KernelContract):
    exempt = {"test_shifting_changes_nothing": "counts have a fixed origin"}

    def make(self):
        return ChiSquared()

    def naive(self, kernel, X):
        distances = (np.square(X[:, None] - X) / (X[:, None] + X)).sum(axis=2)
        return np.exp(-2 * distances / distances.mean())


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("is_counts", [True, False])
def test_chi_squared_with_zeros_equals_scikit_learn(form, is_counts):
    random = np.random.default_rng(0)
    X = random.poisson(1, (500, 12)) * (1 if is_counts else random.random((500, 12)))
    X[0] = 0
    assert_allclose(ChiSquared(gamma=0.1)(form(X)), chi2_kernel(X, gamma=0.1))


def test_chi_squared_refuses_negative_values():
    with pytest.raises(ValueError, match=r"Negative values.*ChiSquared"):
        ChiSquared().fit([[1, -1], [0, 2]])


@pytest.mark.parametrize("kernel", [RBF(gamma=1), Laplacian(gamma=1)])
def test_rows_far_from_the_origin(kernel):
    X = np.array([[1e9], [1e9 + 1]])
    assert kernel(X)[0, 1] == pytest.approx(np.exp(-1))
    assert kernel.fit(X)(X)[0, 1] == pytest.approx(np.exp(-1))


@pytest.mark.parametrize("kernel", [RBF, Laplacian, ChiSquared])
def test_gamma_must_be_positive(kernel):
    with pytest.raises(ValueError, match="gamma must be positive"):
        kernel(gamma=0).fit([[1.0]])
