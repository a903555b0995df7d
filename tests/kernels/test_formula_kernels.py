"""Kernels that are a formula of two rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from contracts import KernelContract
from contracts.samples import blobs
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import chi2_kernel, linear_kernel

import semikernel as sk
from semikernel.kernels import RBF, ChiSquared, Custom, Laplacian, Linear, Polynomial, Precomputed


class TestLinear(KernelContract):
    exempt = {"test_shifting_changes_nothing": "an inner product depends on the origin"}

    def make(self):
        return Linear()

    def naive(self, kernel, X):
        return (X[:, None] * X).sum(axis=2)


class TestPolynomial(KernelContract):
    exempt = TestLinear.exempt

    def make(self):
        return Polynomial(3, coef0=0.5)

    def naive(self, kernel, X):
        return (X @ X.T / np.square(X).sum(axis=1).mean() + 0.5) ** 3


class TestCustom(KernelContract):
    exempt = {**TestLinear.exempt, "test_save_and_load": "a model file holds no code"}

    def make(self):
        return Custom(linear_kernel)

    def naive(self, kernel, X):
        return X @ X.T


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


def test_second_order_polynomial_solves_xor():
    X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1]
    assert sk.LSSVM(Polynomial(2)).fit(X, y).predict(2 * np.array(X)).tolist() == y


def test_a_plain_function_serves_as_kernel_but_is_not_saved(tmp_path):
    X, _, partial = blobs(spread=4)
    model = sk.LSSVM(lambda A, B: A @ B.T).fit(X, partial)
    expected = sk.LSSVM(Linear()).fit(X, partial).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-7)
    with pytest.raises(TypeError, match="joblib"):
        sk.save(model, tmp_path / "model.skm")


def test_function_of_two_single_rows_is_refused():
    with pytest.raises(ValueError, match="each pair of rows"):
        Custom(lambda x, z: np.sum(x * z))(np.eye(3))


class TestPrecomputed:
    """Its X holds row numbers, so it is held to the kernel that it was computed from."""

    X, _, partial = blobs(spread=4)
    K, numbers = RBF().fit(X)(X), np.arange(len(X))[:, None]

    def test_looks_up_values(self):
        kernel = Precomputed(self.K).fit(self.numbers)
        assert_allclose(kernel([[3], [1]], [2, 2, 0]), self.K[[3, 1]][:, [2, 2, 0]])
        assert_allclose(kernel.diag(self.numbers), 1)
        assert kernel.is_nonnegative

    @pytest.mark.parametrize(
        "learner", [sk.LSSVM, sk.KernelCentroid, sk.KernelKNN, sk.KernelKMeans]
    )
    def test_equals_the_kernel_on_rows(self, learner, tmp_path):
        model = learner(Precomputed(self.K)).fit(self.numbers, self.partial)
        sk.save(model, tmp_path / "model.skm")
        expected = learner(RBF()).fit(self.X, self.partial).predict(self.X)
        assert_allclose(sk.load(tmp_path / "model.skm").predict(self.numbers), expected)
        assert model.kernel_.K is self.K

    @pytest.mark.parametrize("rows", [[[-1]], [[90]], [[0.5]], [[0, 1]]])
    def test_refuses_other_rows(self, rows):
        with pytest.raises(ValueError, match="row numbers from 0 to 89"):
            Precomputed(self.K)(rows)

    @pytest.mark.parametrize(
        ("matrix", "message"),
        [(K[:5], "square"), (np.triu(K), "not symmetric"), (1 - np.eye(3), "distance_to_kernel")],
    )
    def test_refuses_what_is_no_kernel(self, matrix, message):
        with pytest.raises(ValueError, match=message):
            Precomputed(matrix).fit([[0]])
