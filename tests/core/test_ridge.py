import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from semikernel.core.ridge import KernelRidgePath, RidgePath

RIDGES = np.array([0.01, 1, 30])


@pytest.fixture(params=[4, 30])
def problem(request):
    random = np.random.default_rng(0)
    return random.normal(size=(12, request.param)), random.normal(size=(12, 3))


def refitted(X, Y, **options):
    def without(row, ridge):
        model = Ridge(ridge, **options).fit(np.delete(X, row, 0), np.delete(Y, row, 0))
        return model.predict(X[[row]])[0]

    return np.array([[without(row, ridge) for row in range(len(X))] for ridge in RIDGES])


def test_both_forms_give_the_weights_of_ridge_regression(problem):
    X, Y = problem
    expected = [Ridge(ridge, fit_intercept=False).fit(X, Y).coef_.T for ridge in RIDGES]
    assert_allclose(RidgePath(X.T @ X, X.T @ Y).coefficients(RIDGES), expected, atol=1e-9)
    assert_allclose(X.T @ KernelRidgePath(X @ X.T, Y).coefficients(RIDGES), expected, atol=1e-9)


def test_held_out_scores_are_those_of_a_fit_without_the_row(problem):
    X, Y = problem
    expected = refitted(X, Y, fit_intercept=False)
    assert_allclose(KernelRidgePath(X @ X.T, Y).held_out(RIDGES), expected, atol=1e-8)
    assert_allclose(RidgePath(X.T @ X, X.T @ Y).held_out_at(RIDGES, X, Y), expected, atol=1e-8)


def test_held_out_scores_allow_for_a_free_bias(problem):
    X, Y = (part - part.mean(axis=0) for part in problem)
    found = RidgePath(X.T @ X, X.T @ Y).held_out_at(RIDGES, X, Y, bias_leverage=1 / len(X))
    assert_allclose(found, refitted(X, Y), atol=1e-8)


@pytest.mark.parametrize("method", ["coefficients", "held_out"])
def test_shares_give_the_weighted_mean(problem, method):
    X, Y = problem
    answer, shares = getattr(KernelRidgePath(X @ X.T, Y), method), np.array([0.2, 0.7, 0.1])
    assert_allclose(answer(RIDGES, shares), np.tensordot(shares, answer(RIDGES), 1), atol=1e-9)


def test_evidence_is_the_normal_density_at_the_best_amplitude(problem):
    X, Y = problem

    def density(ridge):
        covariance = X @ X.T + ridge * np.eye(len(X))
        amplitude = np.vdot(Y, np.linalg.solve(covariance, Y)) / Y.size
        return multivariate_normal(cov=amplitude * covariance).logpdf(Y.T).mean()

    found = KernelRidgePath(X @ X.T, Y).log_evidence(RIDGES)
    assert_allclose(np.diff(found), np.diff([density(ridge) for ridge in RIDGES]))
