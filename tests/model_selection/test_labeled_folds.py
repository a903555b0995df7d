import numpy as np
import pytest
from contracts.samples import blobs
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

from semikernel import LSSVM
from semikernel.model_selection import LabeledKFold, labeled_scorer
from semikernel.model_selection.strata import stratified_folds

X, Y, PARTIAL = blobs()


def test_each_labeled_row_is_tested_once_in_stratified_folds():
    folds = list(LabeledKFold(5).split(X, PARTIAL))
    assert_array_equal(
        np.sort(np.hstack([test for _, test in folds])), np.flatnonzero(PARTIAL >= 0)
    )
    for train, test in folds:
        assert sorted(PARTIAL[test]) == [0, 1, 2]
        assert_array_equal(train, np.setdiff1d(np.arange(90), test))


def test_every_fit_sees_every_class():
    y = np.array([0, 1, 1, 1, -1, -1])
    for train, _ in LabeledKFold(3).split(X[:6], y):
        assert set(y[train]) == {-1, 0, 1}
    with pytest.raises(ValueError, match="Only 3 labeled rows"):
        next(LabeledKFold(4).split(X[:6], y))


@pytest.mark.parametrize("cv", [LabeledKFold(3), KFold(3)])
@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LSSVM(), np.array(["a", "b", "c", None])[PARTIAL]),
        (LSSVM(), np.array([-1, 0, 1, np.nan])[PARTIAL]),
        (LabelSpreading(gamma=0.1), PARTIAL),
    ],
)
def test_scorer_skips_unlabeled_rows(estimator, y, scoring, cv):
    scores = cross_val_score(estimator, X, y, cv=cv, scoring=labeled_scorer(scoring))
    assert_array_equal(scores, 1)


def test_scorer_uses_the_marker_of_the_fit():
    model = make_pipeline(StandardScaler(), LSSVM(unlabeled=0))
    search = GridSearchCV(model, {"lssvm__ridge": [0.1]}, cv=LabeledKFold(2, unlabeled=0))
    assert labeled_scorer()(search.fit(X, PARTIAL + 1), X, PARTIAL + 1) == 1
    assert labeled_scorer()(LSSVM().fit(X, PARTIAL), X, np.where(Y == 1, 1, -1)) == 1
    with pytest.raises(ValueError, match="no labeled row"):
        labeled_scorer()(search, X, 0 * Y)


def test_every_stratum_and_all_rows_are_spread_evenly():
    strata = np.random.default_rng(0).integers(7, size=50)
    folds = stratified_folds(strata, 4)
    assert np.ptp(np.bincount(folds)) == 1
    assert all(np.ptp(np.bincount(folds[strata == s], minlength=4)) <= 1 for s in range(7))


def test_tie_breaks_make_folds_independent_of_the_order_of_rows():
    random = np.random.default_rng(0)
    strata, keys, order = random.integers(3, size=20), random.random(20), random.permutation(20)
    shuffled = stratified_folds(strata[order], 3, keys[order])
    assert_array_equal(shuffled, stratified_folds(strata, 3, keys)[order])
