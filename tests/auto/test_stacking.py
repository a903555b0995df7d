"""The default classifier on what real tables and real labelers bring."""

import pickle
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import semikernel as sk
from semikernel.auto import RowIndex, classifier, labeled_set, propagation
from semikernel.auto.calibration.priors import ClassPriors
from semikernel.auto.labeled_set import LabeledClasses
from semikernel.auto.members import Member, gaussian_process, standard_members
from semikernel.auto.members.forest import Forest
from semikernel.auto.members.kernel import ColumnMember
from semikernel.auto.stacking import stacking_weights
from semikernel.datasets import hide_labels
from semikernel.kernels import Custom, Laplacian, Weighted
from semikernel.targets import ClassTarget

DIGITS, DIGIT = (part[:600] for part in load_digits(return_X_y=True))


def fit(X, y, **parameters):
    return sk.SemiKernelClassifier(**parameters).fit(X, y)


def first(y, n):
    return np.where(np.arange(len(y)) < n, y, -1)


def table(n, seed=0):
    """One threshold and one level decide the class, among ten columns that do not."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.lognormal(size=(n, 7)) * 3.0 ** np.arange(7)).add_prefix("x")
    for name in "abcde":
        frame[name] = random.choice([*"pqrs"], n)
    return frame, ((frame["x2"] > 14) | (frame["c"] == "q")).to_numpy(int)


def test_a_threshold_and_a_level_are_as_sharp_on_new_rows_as_on_fitted_ones():
    (X, y), (new, truth) = table(1000), table(1000, seed=1)
    model = fit(X, first(y, 100))
    assert model.score(new, truth) > max(model.score(X, y) - 0.015, 0.96)
    assert_allclose(model.predict_proba(X), model.label_distributions_, atol=1e-4)


def test_many_labels_reach_new_rows_beside_them(monkeypatch):
    monkeypatch.setattr(labeled_set, "MAX_INDUCING", 100)
    random = np.random.default_rng(0)
    spots = random.random((800, 2))
    y = 1 * (spots[:, 0] > 0.5) ^ (random.random(800) < 0.25)
    X, new = (spots + 1e-3 * random.normal(size=spots.shape) for _ in range(2))
    assert fit(X, y).score(new, y) > 0.9


def test_a_fully_labeled_table_is_not_forced_to_its_estimated_shares():
    shares = ClassPriors(np.full((10, 2), 0.5))
    logits = np.repeat([[9.0, 0], [0, 9]], [600, 400], axis=0)
    assert np.ptp(shares.offsets(logits)) > 1
    assert np.ptp(shares.offsets(logits, n_labeled=1000)) == 0


def test_the_order_of_the_columns_changes_nothing():
    X, y = table(300)
    forward, backward = (fit(frame, first(y, 40)) for frame in (X, X.iloc[:, ::-1]))
    assert_allclose(forward.label_distributions_, backward.label_distributions_, atol=0.01)


def test_words_beyond_the_components_tell_many_classes_apart():
    random, y = np.random.default_rng(0), np.arange(1500) % 150
    names = np.array(["".join(random.choice([*"abcdefghijklmnopqrstuvwxyz"], 5)) for _ in y])
    texts = [" ".join([names[code], *random.choice(names[150:190], 6)]) for code in y]
    assert fit(texts, first(y, 450)).score(texts, y) > 0.9


def test_a_small_group_stays_small_although_it_has_half_the_labels():
    y = (np.arange(1000) < 10).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 5)) + 4 * y[:, None]
    assert_array_equal(fit(X, hide_labels(y, per_class=5)).transduction_, y)


def test_labels_picked_by_class_do_not_set_the_shares():
    random = np.random.default_rng(0)
    y = (random.random(1500) < 0.06).astype(int)
    X = random.normal(size=(1500, 4)) + y[:, None]
    model = fit(X, hide_labels(y, per_class=40))
    assert model.class_shares_[1] < 0.15
    assert model.score(X, y) > 0.93


def test_roughly_even_labels_in_a_table_leave_the_shares_open():
    random = np.random.default_rng(0)
    y = (random.random(1500) < 0.1).astype(int)
    X = pd.DataFrame({"x": random.normal(0.8 * y), "town": random.choice([*"abc"], 1500)})
    partial = np.full(1500, -1)
    partial[np.flatnonzero(y == 0)[:31]], partial[np.flatnonzero(y == 1)[:37]] = 0, 1
    assert np.quantile(fit(X, partial).class_share_draws_[:, 1], 0.05) < 0.3


def test_a_row_takes_the_near_label_although_the_far_class_then_has_one_row():
    model = fit([[0], [0.1], [0.2], [1], [-9]], [-1, -1, -1, 0, 1])
    assert model.transduction_.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("n_columns", [2, 20])
def test_noise_earns_no_confidence(n_columns):
    draws, y = np.random.default_rng(0).normal(size=(3, 800, n_columns)), np.arange(800) % 2
    indexes = [RowIndex(X) for X in draws]
    assert fit(indexes[0], first(y, 2)).label_distributions_.max() < 0.9
    confidences = [fit(index, first(y, 300)).label_distributions_.max(axis=1) for index in indexes]
    assert np.mean(confidences) < 0.58


def test_confidence_falls_outside_the_fitted_rows_in_a_column_that_counts():
    X = np.random.default_rng(0).random((400, 8)) * 3.0 ** np.arange(8)
    model = fit(X, first(1 * (X[:, 0] > 0.5), 80))
    rows = np.tile(np.median(X, axis=0), (3, 1))
    rows[:, 0] = 1, 4, 1
    rows[2, 7] = 4 * 3.0**7
    inside, outside, beside = model.predict_proba(rows)[:, 1]
    assert 0.5 < outside < min(inside, beside) - 0.1


def test_a_given_kernel_joins_the_stack():
    random = np.random.default_rng(0)
    X = random.random((600, 2))
    y = 1 * (np.sin(90 * X[:, 0]) > 0)
    waves = Custom(lambda A, B: np.cos(90 * (A[:, :1] - B[:, 0])))
    without, added = (fit(X[:300], first(y[:300], 40), kernels=k) for k in (None, [waves]))
    assert added.score(X[300:], y[300:]) > max(without.score(X[300:], y[300:]) + 0.2, 0.85)
    assert next(iter(added.kernel_weights_)).startswith("Custom")


class Waves(Member):
    """All that a new member has to write."""

    name = "waves"

    def fit(self, labels):
        signs, targets = self._signs(labels.rows), labels.targets
        self.slopes_ = np.mean(signs * targets, axis=0)
        others = (len(labels) * self.slopes_ - signs * targets) / (len(labels) - 1)
        self.held_out_ = (signs * others)[: labels.n_inducing]
        return self

    def scores(self, rows):
        return self._signs(rows) * self.slopes_

    def _signs(self, rows):
        return np.sign(np.sin(90 * rows.matrix[:, :1]))


def test_a_new_member_takes_one_class_and_one_listing(monkeypatch):
    monkeypatch.setattr(classifier, "standard_members", lambda i: [Waves(), *standard_members(i)])
    X = np.random.default_rng(0).random((400, 2))
    y = 1 * (np.sin(90 * X[:, 0]) > 0)
    model = fit(X[:200], first(y[:200], 40))
    assert next(iter(model.kernel_weights_)) == "waves"
    assert model.score(X[200:], y[200:]) > 0.9


def test_the_members_are_made_once_for_an_index(monkeypatch):
    counted = Mock(wraps=standard_members)
    monkeypatch.setattr(classifier, "standard_members", counted)
    index = RowIndex(DIGITS[:60])
    for n_labels in 20, 30:
        fit(index, first(DIGIT[:60], n_labels))
    assert counted.call_count == 1


def test_given_kernels_serve_a_table_and_are_saved(tmp_path):
    X, y = table(200)
    model = fit(X, first(y, 60), kernels=[Laplacian(), Weighted()])
    assert "Weighted()" in model.kernel_weights_
    sk.save(model, tmp_path / "model.skm")
    assert_array_equal(sk.load(tmp_path / "model.skm").predict_proba(X), model.predict_proba(X))


def test_an_index_stands_for_its_rows_and_no_fit_changes_it():
    index, partial = RowIndex(DIGITS), hide_labels(DIGIT, per_class=3)
    fit(index, first(DIGIT % 2, 30))
    expected = fit(DIGITS, partial).label_distributions_
    assert_array_equal(fit(index, partial).label_distributions_, expected)


def test_a_graph_is_kept_until_the_labels_outgrow_it(monkeypatch):
    monkeypatch.setattr(propagation, "MIN_REUSED_ROWS", 0)
    index = RowIndex(DIGITS)
    earlier = pickle.loads(pickle.dumps(fit(index, first(DIGIT, 100))))

    def is_kept(index, y):
        later = sk.SemiKernelClassifier().fit(index, y, previous=earlier)
        assert np.mean(later.transduction_ == fit(index, y).transduction_) > 0.96
        return np.array_equal(later.project(DIGITS), earlier.project(DIGITS))

    assert is_kept(index, first(DIGIT, 105))
    assert not is_kept(index, first(DIGIT, 200))
    assert not is_kept(index, first(np.where(DIGIT < 4, np.arange(600) % 4, DIGIT), 100))
    assert not is_kept(RowIndex(DIGITS, random_state=1), first(DIGIT, 100))


@pytest.mark.parametrize("kind", [Forest, ColumnMember])
def test_held_out_scores_know_nothing_of_their_own_labels(kind):
    X, y = np.random.default_rng(0).normal(size=(200, 150)), np.arange(200) % 2
    index = RowIndex(X)
    labels = LabeledClasses(index, ClassTarget(range(2)), y)
    member = next(m for m in standard_members(index) if isinstance(m, kind)).fit(labels)
    fitted, held_out = member.scores(labels.rows), member.held_out_
    assert np.mean(fitted.argmax(axis=1) == labels.codes) > 0.75
    assert np.mean(held_out.argmax(axis=1) == labels.codes) < 0.58


def test_cross_fit_copes_with_a_fold_that_leaves_one_label():
    probabilities = sk.SemiKernelClassifier().cross_fit([[0], [1], [2]], [0, 1, 1], [0, 1, 1])
    assert_allclose(probabilities.sum(axis=1), 1)


def test_stored_trees_answer_as_scikit_learns(monkeypatch):
    grown, grow = [], DecisionTreeClassifier.fit

    def fit_and_keep(tree, *arguments, **options):
        grown.append(pickle.dumps(grow(tree, *arguments, **options)))
        return tree

    index = RowIndex(DIGITS)
    monkeypatch.setattr(DecisionTreeClassifier, "fit", fit_and_keep)
    forest = next(member for member in standard_members(index) if isinstance(member, Forest))
    forest.fit(LabeledClasses(index, ClassTarget(range(10)), first(DIGIT, 100)))
    rows = forest.scale(DIGITS)[:, forest.order]
    expected = np.mean([pickle.loads(tree).predict_proba(rows) for tree in grown], axis=0)
    assert_allclose(forest.scores(index.rows) + forest.shares_, expected, atol=1e-9)


def test_many_classes_are_solved_as_few_are(monkeypatch):
    index = RowIndex(DIGITS)
    labels = LabeledClasses(index, ClassTarget(range(10)), hide_labels(DIGIT, per_class=3))
    kernel, rows = Laplacian().fit(DIGITS), DIGITS[labels.numbers]
    monkeypatch.setattr(gaussian_process, "NOISES", np.array([0.1]))
    whole = gaussian_process.GaussianProcess(kernel, kernel.embed(rows), labels)
    monkeypatch.setattr(labeled_set, "MAX_INDUCING", 12)
    partly = gaussian_process.GaussianProcess(kernel, kernel.embed(rows), labels)
    assert partly.log_evidence != whole.log_evidence
    assert_allclose(partly.fit(kernel.embed(rows)), whole.fit(kernel.embed(rows)), atol=1e-9)


def test_the_logistic_fit_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(60, 3))
    codes = (X[:, 0] > np.median(X[:, 0])).astype(int)
    coefficients, _ = gaussian_process.solve_logistic(
        X @ X.T / 4, SimpleNamespace(inducing_codes=codes)
    )
    peer = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-9).fit(X, codes)
    assert_allclose(X.T @ coefficients / 4, peer.coef_.T, atol=1e-4)


def test_stacking_finds_the_weights_that_made_the_targets():
    scores = np.random.default_rng(0).normal(size=(3, 2000, 2))
    targets = 0.7 * scores[0] + 0.3 * scores[1] + np.random.default_rng(1).normal(size=(2000, 2))
    assert_allclose(stacking_weights(scores, targets, [1, 1, 1]), [0.7, 0.3, 0], atol=0.05)
    assert_allclose(
        stacking_weights(scores[:, :0], targets[:0], [1, 3, 4]), [1 / 8, 3 / 8, 1 / 2], atol=0.02
    )
