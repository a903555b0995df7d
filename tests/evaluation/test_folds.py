import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from semikernel.evaluation import compare, estimate_accuracy
from semikernel.evaluation.folds import folds_of_units
from semikernel.model_selection.folds import NO_FOLD

NEAREST = KNeighborsClassifier(1)


def repeated_noise(jitter, copies=3, n=400):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n, 10)).repeat(copies, 0), random.integers(2, size=n).repeat(copies)
    return X + random.normal(0, jitter, X.shape), y, np.arange(n).repeat(copies)


def true_accuracy(X, y, partial):
    shown = partial != -1
    return NEAREST.fit(X[shown], y[shown]).score(X[~shown], y[~shown])


@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize("every", [1, 4], ids=["all labeled", "some labeled"])
def test_copies_of_a_row_do_not_vouch_for_it(jitter, every):
    X, y, source = repeated_noise(jitter)
    partial = np.where(source % every == 0, y, -1)
    estimate = estimate_accuracy(KNeighborsClassifier(1), X, partial)
    assert estimate.low < 0.5 < estimate.high < 0.8
    assert compare(X, partial, {"nearest": NEAREST}, n_points=2)["accuracy"].max() < 0.62


def test_copies_count_where_the_unlabeled_rows_have_them_too():
    X, y, _ = repeated_noise(0, copies=20, n=50)
    partial = np.where(np.random.default_rng(1).random(len(y)) < 0.15, y, -1)
    estimate = estimate_accuracy(KNeighborsClassifier(1), X, partial)
    assert 0.85 < estimate.low < true_accuracy(X, y, partial)


def test_a_group_is_held_out_whole():
    X, y, patient = repeated_noise(0.45, copies=6, n=80)
    names = np.array([f"patient {number}" for number in patient])
    assert estimate_accuracy(KNeighborsClassifier(1), X, y).low > 0.85
    grouped = estimate_accuracy(KNeighborsClassifier(1), X, y, groups=names)
    assert grouped.low < 0.5 < grouped.high
    assert grouped.high - grouped.low > 0.13  # 80 patients are not 480 tests


def test_one_group_gives_no_figure():
    X, y, _ = repeated_noise(1, n=20)
    estimate = estimate_accuracy(GaussianNB(), X, y, groups=np.zeros(60))
    assert "one group, count as one" in estimate.reason


def test_every_refit_sees_every_class():
    random = np.random.default_rng(0)
    for _ in range(50):
        codes, units = (
            np.unique(random.integers(n, size=25), return_inverse=True)[1] for n in (9, 12)
        )
        folds = folds_of_units(codes, units, 0)
        assert all(len(set(folds[units == unit])) == 1 for unit in units)
        assert all(set(codes[folds != fold]) == set(codes) for fold in set(folds) - {NO_FOLD})


def sorted_by_class():
    X, y = make_blobs(1200, n_features=5, centers=12, random_state=0)
    return X[np.argsort(y)], np.sort(y)


def sorted_by_one_of_many_columns():
    X = np.random.default_rng(0).normal(size=(1200, 40))
    X = X[np.argsort(X[:, 0])]
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.mark.parametrize("table", [sorted_by_class, sorted_by_one_of_many_columns])
def test_the_top_of_a_sorted_file_gives_no_figure_until_it_is_audited(table):
    X, y = table()
    top = np.arange(1200) < 150
    estimate = estimate_accuracy(GaussianNB(), X, np.where(top, y, -1))
    assert (estimate.accuracy, estimate.needs_audit) == (None, True)
    assert "unlike the others" in str(estimate)
    assert estimate.classes["count"].isna().all()
    with pytest.raises(ValueError, match="audit rows"):
        compare(X, np.where(top, y, -1), {"bayes": GaussianNB()})
    audit = np.arange(1200) % 20 == 19
    labels = np.where(top | audit, y, -1)
    assert estimate_accuracy(GaussianNB(), X, labels, audit=audit & ~top).accuracy

    shuffled = np.random.default_rng(0).permutation(1200)
    assert estimate_accuracy(GaussianNB(), X[shuffled], np.where(top, y[shuffled], -1)).accuracy
