import numpy as np
import pytest
from contracts import KernelContract
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, rankdata
from sklearn.gaussian_process.kernels import Matern

from semikernel.kernels import RBF, Additive, Weighted
from semikernel.kernels.basis import ColumnBasis
from semikernel.kernels.evidence import evidence_gradient

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(600, 12)) * np.geomspace(1, 1000, 12)


def features(kernel, X):
    return kernel.basis_(X) * np.sqrt(kernel.weights_[kernel.basis_.owners_])


class ColumnKernelContract(KernelContract):
    tolerance = 1e-4  # the features are float32
    exempt = {"test_wide_sparse_is_never_made_dense": "it is refused"}

    def test_too_many_columns_are_refused(self):
        with pytest.raises(ValueError, match="at most 3,000"):
            self.fit(np.eye(3, 3001))


class TestWeighted(ColumnKernelContract):
    def make(self):
        return Weighted()

    def naive(self, kernel, X):
        return Matern(nu=1.5)(features(kernel, X))


class TestAdditive(ColumnKernelContract):
    def make(self):
        return Additive()

    def naive(self, kernel, X):
        basis, owners = kernel.basis_(X), kernel.basis_.owners_
        parts = (basis[:, owners == column] for column in range(X.shape[1]))
        return sum(w * part @ part.T for w, part in zip(kernel.weights_, parts, strict=True))


@pytest.mark.parametrize("kernel", [Weighted(), Additive()])
def test_the_gradient_is_that_of_the_normal_density(kernel):
    rows, targets = NOISE[:30, :3] / 4, np.sign(NOISE[:30, :1])

    def log_evidence(logs, noise):
        covariance = kernel.gram_and_slope(rows * np.exp(logs / 2))[0] + 1 + noise * np.eye(30)
        amplitude = targets[:, 0] @ np.linalg.solve(covariance, targets[:, 0]) / 30
        return multivariate_normal(cov=amplitude * covariance).logpdf(targets[:, 0])

    steps = 1e-5 * np.eye(4)
    rises = [log_evidence(s[:3], 0.5 + s[3]) - log_evidence(-s[:3], 0.5 - s[3]) for s in steps]
    by_feature, by_noise = evidence_gradient(kernel.gram_and_slope, rows, targets, 0.5)
    assert_allclose([*by_feature, by_noise], np.array(rises) / 2e-5, rtol=1e-4)


@pytest.mark.parametrize("make", [Weighted, Additive])
def test_the_columns_that_matter_get_the_weight(make):
    y = np.where(np.arange(600) < 100, NOISE[:, 2] > 0, np.nan)
    weights = make().fit(NOISE, y).weights_
    assert weights[2] > 5 * np.delete(weights, 2).max()
    assert np.ptp(make().fit(NOISE).weights_) == 0
    assert_allclose((make() + RBF()).fit(NOISE, y).parts_[0].weights_, weights)


def test_weighted_finds_two_columns_that_only_act_together():
    y = np.where(np.arange(600) < 200, NOISE[:, 0] * NOISE[:, 4] > 0, np.nan)
    assert set(Weighted().fit(NOISE[:, :6], y).weights_.argsort()[-2:]) == {0, 4}


def test_a_level_without_labels_follows_the_others_of_its_source():
    levels = np.arange(600) % 5
    X = np.hstack([np.eye(5)[levels], NOISE[:, :5]])
    y = np.where(levels < 4, levels % 2, np.nan)
    alone, tied = (Additive(s).fit(X, y).weights_[4] for s in (None, [*"aaaaabcdef"]))
    assert tied > 2 * alone


def test_the_basis_is_the_scaled_value_and_cosines_of_the_rank():
    column = NOISE[:, :1] ** 3
    ranks, basis = rankdata(column) / 600, ColumnBasis().fit(column)(column)
    assert (np.diff(basis[ranks.argsort(), 0]) >= 0).all()
    for half_periods, feature in enumerate(basis.T[1:], start=2):
        assert np.corrcoef(feature, np.cos(np.pi * half_periods * ranks))[0, 1] > 0.99


def test_sources_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="2 names for 12 columns"):
        Weighted(sources=["a", "b"]).fit(NOISE)
