"""What holds for every classifier."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from contracts.base import Contract, has_method, has_parameter, seeded, seeds
from contracts.samples import blobs, digits
from semikernel.datasets import hide_labels
from semikernel.model_selection import LabeledKFold

TEXT_LABELS = {
    "list with -1": lambda y: [-1 if label is None else label for label in y],
    "objects with -1": lambda y: np.array(TEXT_LABELS["list with -1"](y), dtype=object),
    "list with None": list,
    "empty strings": lambda y: np.array([label or "" for label in y]),
    "categorical": lambda y: pd.Series(y, dtype="category"),
}


def checked_probabilities(model, X):
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (len(X), len(model.classes_))
    assert (probabilities >= 0).all()
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    return probabilities


class ClassifierContract(Contract):
    #: Least accuracy on the digits, with 5 labels a class.
    digits_accuracy = 0.75

    def output(self, model, X):
        methods = ("predict_proba", "decision_function", "predict")
        return next(getattr(model, name) for name in methods if hasattr(model, name))(X)

    def meaning(self, model, X):
        return model.predict(X)

    def test_raw_digits_at_two_scales(self):
        X, y, partial = digits()
        raw, scaled = (self.fit(scale * X, partial).predict(scale * X) for scale in (1, 1000))
        assert np.mean(raw == y) >= self.digits_accuracy
        assert np.mean(raw == scaled) >= 0.98  # whole-number pixels have ties, which rounding cuts

    def test_three_blobs_in_many_columns(self):
        X, y, partial = blobs(200, n_columns=2000, spread=4)
        assert np.mean(self.fit(X, partial).predict(X) == y) >= 0.98

    def test_training_rows_get_their_fitted_values(self):
        X, y, partial = blobs(spread=2)
        partial[0] = 1  # a wrong label, which `transduction_` keeps
        model = self.fit(X, partial)
        predicted = model.predict(X)
        assert np.mean(predicted == y) > 0.7
        if hasattr(model, "transduction_"):
            assert_array_equal(model.transduction_, np.where(partial < 0, predicted, partial))

    @has_method("predict_proba")
    def test_far_query_is_not_confident(self):
        X, _, partial = blobs()
        far = np.vstack([100 * np.eye(4), np.full(4, 100)])
        assert checked_probabilities(self.fit(X / X.max(), partial), far).max() < 0.7

    @has_method("predict_proba")
    def test_far_unlabeled_group_is_not_confident(self):
        X, y, partial = blobs()
        X[y == 2] += 100
        model = self.fit(X, np.where(y == 2, -1, partial))
        assert checked_probabilities(model, X[y == 2]).max() < 0.8
        assert_array_equal(model.predict(X[y < 2]), y[y < 2])

    @has_method("predict_proba")
    def test_tight_unlabeled_group(self):
        X, _, partial = blobs()
        X = np.vstack([X, 14 + 1e-6 * X[:40]])
        checked_probabilities(self.fit(X, np.r_[partial, np.full(40, -1)]), X)

    @has_method("predict_proba")
    @seeded
    @given(seeds, st.integers(2, 4), st.floats(0.1, 5), st.integers(1, 5))
    def test_probabilities_are_finite_and_sum_to_one(self, seed, n_classes, spread, per_class):
        X, y, _ = blobs(60, n_classes, spread=spread, seed=seed)
        model = self.fit(X, hide_labels(y, per_class, random_state=seed))
        checked_probabilities(model, np.vstack([X, 3 * X]))

    @pytest.mark.parametrize("form", TEXT_LABELS)
    def test_text_labels_with_gaps(self, form):
        X, y, partial = blobs(40, 2)
        model = self.fit(X, TEXT_LABELS[form]([["a", "b", None][code] for code in partial]))
        assert model.classes_.tolist() == ["a", "b"]
        assert model.predict(X).tolist() == ["ab"[code] for code in y]

    @seeded
    @given(seeds, st.permutations(["ant", "bee", "cat"]))
    def test_label_names_change_nothing(self, seed, names):
        X, _, partial = blobs(seed=seed)
        named = self.fit(X, np.array([*names, None])[partial])
        assert_array_equal(named.predict(X), np.array(names)[self.fit(X, partial).predict(X)])

    @pytest.mark.filterwarnings("ignore:Found no unlabeled row")
    @pytest.mark.parametrize("with_gaps", [False, True])
    def test_minus_one_and_one_are_two_classes(self, with_gaps):
        X, y, partial = blobs(40, 2)
        signs = 2 * y - 1
        model = self.fit(X, np.where(partial < 0, np.nan, signs) if with_gaps else signs)
        assert model.classes_.tolist() == [-1, 1]
        assert_array_equal(model.predict(X), signs)

    def test_unlabeled_parameter_overrides_the_marker(self):
        X, y, partial = blobs()
        model = self.fit(X, np.where(partial < 0, 9, y - 1), unlabeled=9)
        assert_array_equal(model.predict(X), y - 1)

    def test_marker_is_resolved_once(self):
        X, y, partial = blobs(40, 2)
        model = self.fit(X, partial)
        later = np.where(partial == 1, 1, -1)
        if hasattr(model, "partial_fit"):
            model.partial_fit(X, later)
        assert model.classes_.tolist() == [0, 1]
        assert model.score(X, later) == 1
        assert_array_equal(model.predict(X), y)

    @pytest.mark.parametrize("labels", [[-1, -1], [0, -1], ["a", None]])
    def test_fewer_than_two_classes_is_refused(self, labels):
        with pytest.raises(ValueError, match="two classes"):
            self.fit(blobs(40)[0], labels * 20)

    def test_score_ignores_unlabeled_rows(self):
        X, _, partial = blobs()
        model = self.fit(X, partial)
        partial[np.argmax(partial == 0)] = 1
        assert model.score(X, partial) == pytest.approx(14 / 15)

    def test_cross_validation_scores_only_labeled_rows(self):
        X, _, partial = blobs(75)
        scores = cross_val_score(self.make(), X, partial, cv=LabeledKFold(3), error_score="raise")
        assert_array_equal(scores, 1)

    @has_parameter("approximation")
    def test_approximation_agrees_with_exact(self):
        X, y, _ = blobs(300, spread=2)
        partial = hide_labels(y, per_class=20)
        exact = self.fit(X, partial, approximation="exact").predict(X)
        approximate = self.fit(X, partial, approximation="nystrom", rank=100).predict(X)
        assert np.mean(exact == approximate) >= 0.98
