import numpy as np
import pytest
from contracts import ClassifierContract
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import semikernel as sk
from semikernel import MSSKSC, IncrementalMSSKSC
from semikernel.datasets import hide_labels, make_two_moons
from semikernel.kernels import RBF


class TestIncrementalMSSKSC(ClassifierContract):
    needs_degrees = True

    def make(self):
        return IncrementalMSSKSC(gamma1=0.9)


def orbit(step, n_noise=0):
    """Three clusters that go once around a circle in 100 steps, through each other's old places."""
    random = np.random.default_rng(step)
    y = random.integers(3, size=100)
    angles = 2 * np.pi * (y / 3 + step / 100)
    centers = np.column_stack([4 * np.cos(angles), 4 * np.sin(angles), np.zeros((100, n_noise))])
    return random.normal(centers, 0.6), y


def turning_moons(step):
    X, y = make_two_moons(100, random_state=step)
    turned = (X - [0.5, 0.25]) @ [1, 1j] * np.exp(1j * np.radians(step))
    return np.column_stack([turned.real, turned.imag]), y


def chase(step):
    """Two clusters, one of which runs along the other's trail."""
    random = np.random.default_rng(step)
    y = random.integers(2, size=100)
    return random.normal(size=(100, 2)) + np.outer(8 * y + step / 5, [1, 0]), y


@pytest.mark.parametrize("batch", [orbit, lambda step: orbit(step, 8), turning_moons, chase])
def test_follows_drift_without_new_labels(batch):
    X, y = batch(0)
    model, frozen = (cls().fit(X, hide_labels(y, 10)) for cls in (IncrementalMSSKSC, MSSKSC))
    scores = []
    for X, y in map(batch, range(1, 131)):
        scores.append([model.score(X, y), frozen.score(X, y)])
        model.partial_fit(X)
    ours, theirs = np.transpose(scores)
    assert ours.min() >= 0.95
    assert theirs.min() < 0.5


@pytest.mark.parametrize("gap", [1.5, 4])
def test_a_still_stream_does_not_wear_the_labels_away(gap):
    random = np.random.default_rng(0)
    y = (random.random(22_000) < 0.25).astype(int)
    X = random.normal(size=(len(y), 3)) + np.outer(y, [gap, 0, 0])
    model = IncrementalMSSKSC().fit(X[:200], y[:200])
    before = model.score(X[-2000:], y[-2000:])
    assert model.partial_fit(X[200:-2000]).score(X[-2000:], y[-2000:]) > before - 0.02


def test_a_class_without_labels_does_not_pull_the_others_away():
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    X = random.normal(size=(400, 6)) + np.outer(6 * y, np.eye(6)[0])
    model = IncrementalMSSKSC().fit(X[:200], y[:200])
    before = model.predict_proba(X)
    for height in np.linspace(4, 0, 20):  # strangers appear beside class 0, and come nearer
        model.partial_fit(random.normal([1, height, 0, 0, 0, 0], size=(100, 6)))
    assert_array_equal(model.predict_proba(X), before)
    assert model.partial_fit(X[200:], y[200:]).accuracy_ > 0.9


def test_first_labels_spread_over_unlabeled_rows():
    (X, y), (X_new, y_new) = make_two_moons(400), make_two_moons(random_state=1)
    assert IncrementalMSSKSC().fit(X, hide_labels(y, 1)).score(X_new, y_new) > 0.97


def test_updates_equal_the_dual_system_on_all_labels():
    X, y, _ = blobs(90, spread=3)
    model = IncrementalMSSKSC(RBF(gamma=0.05), gamma2=4).fit(X[:50], y[:50])
    for rows in np.split(np.arange(50, 90), [1, 8, 20]):
        model.partial_fit(X[rows], y[rows])
    kernel = RBF(gamma=0.05).fit(X)
    alpha = np.linalg.solve(np.eye(90) + 4 * kernel(X), 4 * np.eye(3)[y])
    assert_allclose(model.ridge_(X + 1), kernel(X + 1, X) @ alpha, atol=1e-10)


def test_labels_and_classes_may_come_at_any_time():
    X, y, _ = blobs(300)
    names = np.array(["c", "b", "a"])[y]
    model = IncrementalMSSKSC().partial_fit(X[:30]).partial_fit(X[30:60], [None] * 30)
    with pytest.raises(NotFittedError, match="no label yet"):
        model.predict(X)
    for row in (60, 61, 62):
        model.partial_fit(X[[row]], names[[row]])
        assert model.classes_.tolist() == names[60 : row + 1].tolist()
    assert_array_equal(model.predict(X), names)


def test_a_new_cluster_opens_and_a_label_makes_it_a_class():
    X, y, partial = blobs(600)
    model = IncrementalMSSKSC().fit(X[y < 2][:100], y[y < 2][:100]).partial_fit(X[y < 2])
    assert model.monitor_.n_opened_ == 0
    assert (model.new_cluster(X[y == 2]) == -1).all()
    model.partial_fit(X[:300]).partial_fit(X[y < 2])
    assert np.mean(model.new_cluster(X) == (y == 2)) > 0.98
    assert model.predict_proba(X[y == 2]).max() < 0.9
    model.partial_fit(X[partial == 2][:1], [2])
    assert_array_equal(model.predict(X), y)
    assert model.new_cluster(X).max() == 0


def test_new_labels_replace_an_old_concept_but_not_an_absent_class():
    X, y, _ = blobs(1500)
    model = IncrementalMSSKSC().fit(X[:150], y[:150])
    for rows in np.array_split(np.flatnonzero(y < 2), 100):
        model.partial_fit(X[rows], 1 - y[rows])
    assert_array_equal(model.predict(X), np.array([1, 0, 2])[y])


def test_saving_and_going_on_equals_not_stopping_in_bounded_memory(tmp_path):
    path, sizes = tmp_path / "model.skm", []
    model = IncrementalMSSKSC(n_representatives=60)
    sk.save(model, path)
    for step in range(60):
        X, y = orbit(step)
        X[: 10 * (step > 20)] += 30  # a new cluster
        y[: 100 if 10 < step < 40 else 80] = -1
        model.partial_fit(X, y)
        sk.save(resumed := sk.load(path).partial_fit(X, y), path)
        assert_array_equal(resumed.predict_proba(X), model.predict_proba(X))
        assert_array_equal(resumed.new_cluster(X), model.new_cluster(X))
        sizes.append(path.stat().st_size)
    assert max(sizes[30:]) < 1.05 * max(sizes[:30])


@pytest.mark.parametrize("outlier", [9999, -3e7])
@pytest.mark.parametrize("row", [0, 1, 50, 210, 215])
def test_one_outlier_does_no_harm(row, outlier):
    X, y, _ = blobs(900, spread=1.5)
    shown = np.where((np.arange(900) < 3) | (np.arange(900) % 10 == 0), y, -1)
    X[row, 0], model = outlier, IncrementalMSSKSC()
    for rows in np.split(np.arange(600), 6):
        model.partial_fit(X[rows], shown[rows])
        assert model.score(X[600:], y[600:]) > 0.97


def test_noise_that_the_columns_share_is_looked_past():
    random = np.random.default_rng(0)
    y = random.integers(2, size=1100)
    X = 4 * random.normal(size=(1100, 1)) + random.normal(np.outer(y, [1, -1, 0, 0, 0, 0]), 0.3)
    assert IncrementalMSSKSC().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.96


def test_a_refused_batch_changes_nothing():
    X, _, partial = blobs()
    model = IncrementalMSSKSC().fit(X, partial)
    before = model.predict_proba(X)
    for rows, labels in [(X * np.nan, partial), (X[:, :2], partial), (X, [7]), (X[:1], ["a"])]:
        with pytest.raises(ValueError, match=r"NaN|features|entries|mixes"):
            model.partial_fit(rows, labels)
    assert_array_equal(model.predict_proba(X), before)
