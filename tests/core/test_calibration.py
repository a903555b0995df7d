import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax

from semikernel.core.calibration import STRAY_LABELS, fit_temperature, probabilities
from semikernel.core.outliers import InRangeScore

OFFSETS = np.log([1, 2, 5])


def drawn(n, temperature):
    random = np.random.default_rng(n)
    scores = random.normal(size=(n, 3))
    return scores, (scores / temperature + OFFSETS + random.gumbel(size=(n, 3))).argmax(axis=1)


@pytest.mark.parametrize("temperature", [0.3, 1, 4])
def test_many_labels_give_the_temperature_that_drew_them(temperature):
    found = fit_temperature(*drawn(5000, temperature), prior=1, offsets=OFFSETS)
    assert found == pytest.approx(temperature, rel=0.12)


@pytest.mark.parametrize("n", [15, 60, 400])
def test_the_temperature_is_the_posterior_mean_of_its_logarithm(n):
    scores, codes = drawn(n, 0.5)
    logs = np.linspace(-4, 4, 801)
    right = softmax(scores / np.exp(logs)[:, None, None] + OFFSETS, axis=2)[:, np.arange(n), codes]
    likelihood = np.log(right + STRAY_LABELS / 3) @ (np.bincount(codes)[codes] > 1)
    expected = np.exp(softmax(likelihood - (logs / 0.45) ** 2 / 2) @ logs)
    assert fit_temperature(scores, codes, 1, 0.45, OFFSETS) == pytest.approx(expected, rel=0.03)


def test_lone_labels_leave_the_prior():
    assert fit_temperature(-np.eye(3), np.arange(3), prior=0.2) == pytest.approx(0.2)


def test_rows_out_of_range_get_even_odds_and_keep_their_class():
    found = probabilities(np.array([[0.0, 1.0], [0.0, 1.0]]), 0.5, np.array([1, 0]))
    assert_allclose(found, [softmax([0, 2]), [0.5, 0.5]])
    assert found[1].argmax() == 1


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_in_range_score_falls_outside_the_box(form):
    in_range = InRangeScore(np.array([0, 1])).fit(form([[1.0, 0, 0], [3, 10, 1]]))
    rows = form([[1.0, 10, 99], [0, -5, 0], [9, 0, 0], [1e9, 5, 0]])
    assert_allclose(in_range(rows), [1, 1 / 2, 1 / 19, 1 / 19])
