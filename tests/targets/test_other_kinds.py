"""The parts that take any `Target` must work on labels that are no classes."""

import numpy as np
from numpy.testing import assert_array_equal

from semikernel.auto import RowIndex
from semikernel.auto.labeled_set import LabeledSet
from semikernel.auto.members import standard_members
from semikernel.auto.stacking import Stack
from semikernel.evaluation.folds import assign_folds

X = np.random.default_rng(0).normal(size=(300, 3))
TRUTH = X[:, 0] + np.sin(2 * X[:, 1])
CODES = np.where(np.arange(300) < 80, TRUTH, np.nan)


class Numbers:
    """As much of a `Target` for numbers as these parts ask for."""

    n_outputs = 1

    def is_labeled(self, codes):
        return ~np.isnan(codes)

    def strata(self, codes):
        return 4 * codes.argsort().argsort() // len(codes)

    def regression_targets(self, codes):
        return (codes - codes.mean())[:, None]


def test_the_stack_regresses_on_numbers():
    index = RowIndex(X)
    stack = Stack(index, LabeledSet(index, Numbers(), CODES), standard_members(index))
    assert np.corrcoef(stack.on_sample[:, 0], TRUTH[index.order])[0, 1] > 0.9


def test_folds_spread_the_strata_of_numbers():
    folds, _ = assign_folds(X, Numbers(), CODES, None, 0)
    assert_array_equal(folds[80:], -1)
    assert_array_equal(np.bincount(5 * Numbers().strata(CODES[:80]) + folds[:80]), [4] * 20)
