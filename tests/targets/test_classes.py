import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import zero_one_loss

from semikernel.targets import ClassTarget

BELIEFS = np.array([[0.5, 0.4, 0.1], [0.05, 0.05, 0.9], [0.2, 0.6, 0.2]])


@pytest.mark.parametrize("y", [["b", None, "a", "c"], [3, None, -1, 7], [True, None, False, True]])
def test_labels_come_back_from_their_codes(y):
    target, codes = ClassTarget.parse(y)
    assert target.labels(codes).tolist() == y
    assert target.encode(y).tolist() == codes.tolist()
    assert target.is_labeled(codes).tolist() == [True, False, True, True]
    known = codes[[0, 2, 3]]
    assert target.decode(target.certain(known)).tolist() == known.tolist()


def test_answers_follow_from_distributions():
    target = ClassTarget(["owl", "cat", "dog"])  # a stream's classes are not sorted
    codes = target.decode(BELIEFS)
    assert target.cells(codes, np.array([False, False, True])).to_pylist() == ["owl", "dog", None]
    assert_allclose(target.confidence(BELIEFS), [0.5, 0.9, 0.6])
    assert_allclose(target.uncertainty(BELIEFS), [0.9, 0.15, 0.6])
    assert_allclose(target.columns(BELIEFS)["probability_cat"], [0.4, 0.05, 0.6])
    assert_allclose(target.distributions(np.log(BELIEFS) + 3), BELIEFS)
    assert target.counts(codes[:2]) == {"owl": 1, "cat": 0, "dog": 1}
    truth = target.encode(["owl", "cat", "cat"])
    assert target.loss(codes, truth).mean() == pytest.approx(zero_one_loss(truth, codes))


def test_given_labels_win_over_answers_until_they_are_hidden():
    target, codes = ClassTarget(["owl", "cat", "dog"]), np.array([2, -1, 0])
    assert target.completed(codes, BELIEFS).tolist() == [2, 2, 0]
    shown = target.only(codes, np.array([False, True, True]))
    assert target.completed(shown, BELIEFS).tolist() == [0, 2, 0]
    assert_allclose(target.confidence(BELIEFS, np.array([2, 2, 0])), [0.1, 0.9, 0.2])


def test_a_subset_of_the_classes_keeps_their_labels():
    target, codes = ClassTarget.parse(["b", None, "a", "c", "c"])
    subset, codes = target.subset(np.array([2, 0]), codes)
    assert subset.labels(codes).tolist() == [None, None, "a", "c", "c"]
    assert subset.sizes(codes).tolist() == [2, 1]


def test_regression_targets_are_centered_indicators():
    targets = ClassTarget(["a", "b"]).regression_targets(np.array([0, 0, 0, 1]))
    assert_allclose(targets, [[0.25, -0.25]] * 3 + [[-0.75, 0.75]])
