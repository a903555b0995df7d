import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits, load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from semikernel.evaluation import compare
from semikernel.model_selection import LabeledKFold


def test_the_curve_rises_to_the_cross_validated_accuracy():
    X, y = (array[:500] for array in load_digits(return_X_y=True))
    nearest = KNeighborsClassifier(1)
    curves = compare(X, y, {"nearest": nearest, "dummy": DummyClassifier()})
    curve, dummy = (curves[curves["method"] == name] for name in ("nearest", "dummy"))
    assert curve["labels"].tolist() == dummy["labels"].tolist() == [20, 54, 147, 400]
    assert curve["accuracy"].is_monotonic_increasing
    expected = (cross_val_predict(nearest, X, y, cv=LabeledKFold()) == y).mean()
    assert curve["accuracy"].iloc[-1] == pytest.approx(expected)
    assert curves["accuracy"].between(curves["low"], curves["high"]).all()
    np.testing.assert_allclose(dummy["balanced_accuracy"], 0.1, atol=0.03)


def test_all_default_methods_learn_iris_from_its_few_labels():
    X, y = load_iris(return_X_y=True)
    curves = compare(X * [1, 1000, 1, 1], np.where(np.arange(150) % 3, -1, y), n_points=1)
    assert {"default", "extra trees"} < set(curves["method"])
    assert (curves["labels"] == 40).all()
    scores = curves.set_index("method")["accuracy"]
    assert scores.pop("always the largest class") == pytest.approx(1 / 3, abs=0.08)
    assert scores.min() > 0.75


def test_curves_are_for_the_unlabeled_rows_when_the_labeled_ones_are_harder():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    y = (3 * X[:, 0] + random.logistic(size=3000) > 0).astype(int)
    hard = random.choice(3000, 300, replace=False, p=softmax(-3 * np.abs(X[:, 0])))
    partial = np.where(np.isin(np.arange(3000), hard), y, -1)
    methods = {"logistic": LogisticRegression(), "bayes": GaussianNB()}
    curves = compare(X, partial, methods, n_points=1, class_weight={0: 1, 1: 1})
    for point in curves.itertuples():
        plain = cross_val_predict(methods[point.method], X[hard], y[hard]) == y[hard]
        truth = methods[point.method].fit(X[hard], y[hard]).score(X[partial < 0], y[partial < 0])
        assert plain.mean() < point.low < truth < point.high
        assert point.weighted_accuracy == pytest.approx(point.accuracy)


def test_too_few_labels_are_refused():
    with pytest.raises(ValueError, match="Label more rows"):
        compare(np.eye(20), [0, 0, 1, 1] + [-1] * 16)
