import numpy as np
import pytest
from numpy.testing import assert_allclose

from semikernel.core.linalg import (
    leading_eigenpairs,
    pivoted_whitening,
    solve_regularized,
    times_triangular,
    whitening,
)

FACTOR = np.random.default_rng(0).normal(size=(50, 12))
GRAM = FACTOR @ FACTOR.T


@pytest.mark.parametrize("count", [2, 8, None])
def test_leading_eigenpairs(count):
    values, vectors = leading_eigenpairs(GRAM, count)
    assert_allclose(values[:12], np.linalg.svdvals(FACTOR)[:count] ** 2)
    assert_allclose(GRAM @ vectors, vectors * values, atol=1e-10)


def test_whitenings_keep_the_rank():
    assert_allclose(whitening(GRAM).T @ GRAM @ whitening(GRAM), np.eye(12), atol=1e-10)
    kept, upper = pivoted_whitening(GRAM)
    assert_allclose(upper.T @ GRAM[np.ix_(kept, kept)] @ upper, np.eye(12), atol=1e-10)
    assert not pivoted_whitening(0 * GRAM)[1].any()


@pytest.mark.parametrize("rows", [GRAM, GRAM[0]])
def test_triangular_product(rows):
    assert_allclose(times_triangular(rows, np.triu(GRAM), panel=16), rows @ np.triu(GRAM))


def test_regularized_solve_survives_a_singular_matrix():
    for ridge in (0.5, 0):
        solution = solve_regularized(GRAM, FACTOR, ridge)
        assert_allclose(GRAM @ solution + ridge * solution, FACTOR, atol=1e-8)
