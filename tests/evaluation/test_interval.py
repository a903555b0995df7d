import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import beta

from semikernel.evaluation.interval import HIT_WEIGHT, accuracy_interval


@pytest.mark.parametrize(("right", "n"), [(0, 12), (7, 10), (20, 20), (85, 100), (2700, 3000)])
def test_equal_confidences_give_jeffreys_interval(right, n):
    confidence = np.full(n, 0.8)
    weight = 1 / (1 / HIT_WEIGHT + n / 5000)
    expected = beta.ppf([0.5, 0.05, 0.95], weight * right + 0.5, weight * (n - right) + 0.5)
    found = accuracy_interval(np.arange(n) < right, confidence, np.full(5000, 0.8), 0.9)
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("overconfidence", [0, 1.5])
@pytest.mark.parametrize("hardness", [0, 1.5])
def test_covers_the_truth_when_tested_rows_are_harder_and_the_model_brags(hardness, overconfidence):
    random = np.random.default_rng(0)
    target = expit(random.normal(2, 1.5, 2000))
    truth = expit(logit(target) - overconfidence).mean()
    intervals = []
    for _ in range(20):
        confidence = expit(random.normal(2 - hardness, 1.5, 80))
        hits = random.random(80) < expit(logit(confidence) - overconfidence)
        intervals.append(accuracy_interval(hits, confidence, target, 0.9))
    _, low, high = np.array(intervals).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.85
    assert np.median(high - low) < (0.5 if hardness else 0.25)
