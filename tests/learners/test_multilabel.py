import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from contracts.samples import blobs
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

import semikernel as sk
from semikernel.model_selection import LabeledKFold, labeled_scorer

X, GROUPS, PARTIAL = blobs()
#: The last two labels are on for every row and for none.
Y = np.array([[1, 0, 1, 0], [1, 1, 1, 0], [0, 0, 1, 0]])[GROUPS]
HIDDEN = PARTIAL[:, None] < 0

pytestmark = pytest.mark.parametrize("learner", [sk.LSSVM, sk.KernelCentroid, sk.KernelKNN])


@pytest.mark.parametrize(
    "targets",
    [np.where(HIDDEN, -1, Y), pd.DataFrame(np.where(HIDDEN, np.nan, Y)), sp.csr_array(Y), Y == 1],
    ids=["-1", "frame with NaN", "sparse", "bool"],
)
def test_labels_are_recovered_and_survive_saving(learner, targets, tmp_path):
    sk.save(learner().fit(X, targets), tmp_path / "model.skm")
    model = sk.load(tmp_path / "model.skm")
    assert_array_equal(model.predict(X), Y)
    assert model.score(X, targets) == 1


def test_signs_come_back_as_signs(learner):
    assert_array_equal(learner().fit(X, 2 * Y - 1).predict(X), 2 * Y - 1)


def test_cross_validation(learner):
    scoring, y = labeled_scorer("f1_micro"), np.where(HIDDEN, -1, Y)
    assert_array_equal(cross_val_score(learner(), X, y, cv=LabeledKFold(3), scoring=scoring), 1)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (np.where(np.eye(90, 4), np.nan, Y), "Row 0 of y is unlabeled in some columns only"),
        (2 * Y, "must hold 0 and 1"),
        (np.full(Y.shape, np.nan), "no labeled row"),
    ],
)
def test_bad_targets_are_refused(learner, targets, message):
    with pytest.raises(ValueError, match=message):
        learner().fit(X, targets)
