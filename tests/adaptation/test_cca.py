import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from contracts import TransformerContract
from numpy.testing import assert_allclose

from semikernel import KernelCCA
from semikernel.kernels import RBF, Laplacian, Linear, center


def views(n=200, seed=0):
    """Two noisy, curved views of the same two hidden columns."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(-2, 2, (2, n))
    X1, X2 = np.column_stack([a, b, a * b]), np.column_stack([a**2, np.cos(2 * b), b + a, a])
    return X1 + random.normal(0, 0.1, X1.shape), X2 + random.normal(0, 0.1, X2.shape)


def correlations(A, B):
    return np.corrcoef(A.T, B.T).diagonal(A.shape[1])


class TestKernelCCA(TransformerContract):
    large = 5000
    exempt = {"test_training_rows_get_their_fitted_values": "fit_transform gives both views"}
    inapplicable_checks = {
        "check_fit_score_takes_y": "the second argument is a view, named X2",
        "check_n_features_in_after_fitting": "it passes X2 by the name y",
        "check_transformer_general": "fit_transform gives both views",
        "check_transformer_data_not_an_array": "fit_transform gives both views",
    }

    def make(self):
        return KernelCCA(rank=100)

    def fit(self, X, y, **parameters):
        return self.make().set_params(**{"gamma1": 1, "gamma2": 1, **parameters}).fit(X, X[:, :6])


def test_equals_the_block_eigenproblem():
    X1, X2 = views(40)
    kernels = RBF(gamma=0.3), Laplacian(gamma=0.2)
    model = KernelCCA(3, kernel1=kernels[0], kernel2=kernels[1], gamma1=2, gamma2=5).fit(X1, X2)

    K1, K2 = (center(kernel.fit(X)(X)) for kernel, X in zip(kernels, (X1, X2), strict=True))
    zero, one = np.zeros((40, 40)), np.eye(40)
    values, vectors = scipy.linalg.eig(
        np.block([[zero, K2], [K1, zero]]), scipy.linalg.block_diag(2 * K1 + one, 5 * K2 + one)
    )
    best = np.argsort(-values.real)[:3]
    A, B = model.transform(X1, X2)
    assert_allclose(model.eigenvalues_, values.real[best], rtol=1e-6)
    assert_allclose(abs(correlations(A, K1 @ vectors.real[:40, best])), 1, rtol=1e-6)
    assert_allclose(abs(correlations(B, K2 @ vectors.real[40:, best])), 1, rtol=1e-6)
    assert_allclose(model.correlations_, correlations(A, B))
    assert_allclose([A.mean(0), B.mean(0), A.std(0) - 1, B.std(0) - 1], 0, atol=1e-7)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_linear_kernels_give_textbook_cca(shift):
    X1, X2 = views()
    model = KernelCCA(3, kernel1=Linear(), kernel2=Linear(), gamma1=1e9, gamma2=1e9)
    cosines = np.cos(scipy.linalg.subspace_angles(X1 - X1.mean(0), X2 - X2.mean(0)))
    assert_allclose(model.fit(X1 + shift, X2).correlations_, np.sort(cosines)[::-1], rtol=1e-6)


@pytest.mark.parametrize("kernel", [None, RBF(), Linear()])
def test_shifted_views_and_a_repeated_column(kernel):
    (X1, X2), (Z1, Z2) = views(), views(seed=1)
    model = KernelCCA(kernel1=kernel, kernel2=kernel)
    plain = model.fit(X1, X2).score(Z1, Z2)
    assert model.fit(X1 + 10, X2 + 10).score(Z1 + 10, Z2 + 10) == pytest.approx(plain)
    twice = [0, 0, 1, 2]
    assert model.fit(X1[:, twice], X2).score(Z1[:, twice], Z2) == pytest.approx(plain, abs=0.03)


def test_independent_noise_has_no_held_out_correlation():
    X1, X2 = np.random.default_rng(0).normal(size=(2, 2300, 5))
    assert abs(KernelCCA(3).fit(X1[:300], X2[:300]).score(X1[300:], X2[300:])) < 0.05


@pytest.mark.parametrize("approximation", ["exact", "nystrom", "reduced", "fourier"])
def test_finds_curved_relations_in_any_units(approximation):
    (X1, X2), (Z1, Z2), units = views(300), views(seed=1), [1e4, 1, 1e-3]
    model = KernelCCA(3, approximation=approximation, rank=100).fit(X1 * units, X2)
    linear = KernelCCA(3, kernel1=Linear(), kernel2=Linear()).fit(X1, X2)
    assert model.approximation_ == approximation
    assert model.score(Z1 * units, Z2) > 0.95 > linear.score(Z1, Z2) + 0.2


def test_each_view_transforms_alone_and_checks_its_columns():
    X1, X2 = views(50)
    X2 = pd.DataFrame(X2, columns=list("abcd"))
    model = KernelCCA()
    A, B = model.fit_transform(X1, X2)
    assert_allclose(model.transform(X1), A)
    assert_allclose(model.transform(X2=X2), B)
    with pytest.raises(ValueError, match="feature names"):
        model.transform(X2=X2[list("badc")])


def test_bad_requests():
    X1, X2 = views(50)
    with pytest.raises(ValueError, match="only 3 feature"):
        KernelCCA(4, kernel1=Linear()).fit(X1, X2)
    with pytest.raises(ValueError, match="gamma2 must be positive"):
        KernelCCA(gamma2=0).fit(X1, X2)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        KernelCCA().fit(X1, X2[1:])
