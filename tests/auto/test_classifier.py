"""The default classifier on the kinds of data that break simpler ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_classification
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import semikernel as sk
from semikernel.auto import RowIndex, labeled_set
from semikernel.auto.index import row_index
from semikernel.datasets import hide_labels, make_concentric, make_linked, make_two_moons

DIGITS, DIGIT = (part[:700] for part in load_digits(return_X_y=True))
FEW_DIGITS = hide_labels(DIGIT, per_class=4)


def fit(X, y, **parameters):
    return sk.SemiKernelClassifier(**parameters).fit(X, y)


def accuracy(X, y=DIGIT, partial=FEW_DIGITS):
    return np.mean(fit(X, partial).transduction_ == y)


def overlapping(n, share, seed=0):
    """Two classes that no rule can part: the second has `share` of the rows."""
    random = np.random.default_rng(seed)
    y = (random.random(n) < share).astype(int)
    return random.normal(size=(n, 4)) + 0.9 * y[:, None], y


@pytest.fixture(scope="module")
def model():
    return fit(DIGITS, FEW_DIGITS)


def test_unlabeled_rows_help(model):
    labeled = FEW_DIGITS != -1
    alone = fit(DIGITS[labeled], DIGIT[labeled]).score(DIGITS, DIGIT)
    assert 1 - model.score(DIGITS, DIGIT) < 0.5 * (1 - alone)


def test_a_class_may_have_many_clusters():
    X, y = make_classification(4000, n_informative=12, n_clusters_per_class=6, random_state=0)
    assert accuracy(X, y, np.where(np.arange(4000) < 200, y, -1)) > 0.77


def test_new_rows_are_labeled_well(model):
    X, y = load_digits(return_X_y=True)
    assert model.score(X[700:], y[700:]) > 0.85


def test_kernel_weights_are_named_shares(model):
    weights = list(model.kernel_weights_.values())
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(1, abs=0.01)
    assert next(iter(model.kernel_weights_)).startswith("spectral + rbf on ")


@pytest.mark.parametrize("make", [make_two_moons, make_linked, make_concentric])
def test_one_label_a_class_follows_clear_shapes_with_confidence(make):
    X, y = make(400, noise=0.05)
    shapes = fit(X, hide_labels(y, per_class=1))
    assert_array_equal(shapes.transduction_, y)
    assert shapes.label_distributions_.max(axis=1).mean() > 0.8


def test_one_label_a_class_earns_some_confidence_but_not_too_much():
    digits = fit(DIGITS, hide_labels(DIGIT, per_class=1))
    confidence = digits.label_distributions_.max(axis=1).mean()
    assert 0.5 < confidence < digits.score(DIGITS, DIGIT)


def test_noise_columns_cost_little(model):
    noise = np.random.default_rng(0).normal(8, 5, (len(DIGITS), 100))
    assert accuracy(np.hstack([DIGITS, noise])) > model.score(DIGITS, DIGIT) - 0.08


def test_extreme_rows_cost_little(model):
    X = DIGITS.copy()
    X[1::150] *= 1e6
    assert accuracy(X) > model.score(DIGITS, DIGIT) - 0.03


def test_one_column_that_matters_is_found_among_many():
    X = np.random.default_rng(0).random((600, 30)) * np.geomspace(1, 1000, 30)
    y = (3 * X[:, 0]).astype(int)
    assert accuracy(X, y, hide_labels(y, per_class=15)) > 0.85


def test_repeated_rows_get_one_answer():
    rows = np.random.default_rng(0).integers(0, 14, 2000)
    X = np.column_stack([rows % 2, rows // 2])
    y = (rows >= 6).astype(int)
    repeated = fit(X, hide_labels(y, per_class=20))
    first = np.unique(rows, return_index=True)[1]
    distributions = repeated.label_distributions_
    assert_allclose(distributions, distributions[first][rows], atol=1e-6)
    assert repeated.score(X, y) == 1


def test_many_graph_components():
    random = np.random.default_rng(0)
    groups = np.arange(1200) % 80
    X = 30 * random.normal(size=(80, 6))[groups] + random.normal(size=(1200, 6))
    y = groups % 3
    assert accuracy(X, y, np.where(np.arange(1200) < 80, y, -1)) > 0.95


def test_hundreds_of_classes_keep_their_rows_with_one_label_or_with_many():
    random, y = np.random.default_rng(0), np.arange(4500) % 450
    X = random.normal(size=(450, 20))[y] + 0.5 * random.normal(size=(4500, 20))
    is_labeled = (np.arange(4500) < 450) | (random.random(4500) < 0.2)
    assert accuracy(X, y, np.where(is_labeled, y, -1)) > 0.985


def test_a_rare_far_value_is_not_taken_for_the_class_border():
    X, y = overlapping(600, 0.5)
    X = np.column_stack([X, 50.0 * (np.arange(600) % 20 == 0)])
    weights = fit(X, hide_labels(y, per_class=10)).kernel_weights_
    assert not any(name.startswith("clusters") for name in weights)


def test_a_class_without_labels_is_novel():
    hidden = fit(DIGITS, np.where(DIGIT == 6, -1, FEW_DIGITS))
    assert np.median(hidden.novelty_[DIGIT == 6]) > np.quantile(hidden.novelty_[DIGIT != 6], 0.9)
    assert_allclose(hidden.novelty(DIGITS[:50]), hidden.novelty_[:50], atol=1e-4)
    assert hidden.novelty(DIGITS[:1] + 1000)[0] > 0.9


def test_balanced_weights_find_more_of_a_rare_class():
    X, y = overlapping(1500, 0.03)
    index, partial = RowIndex(X), np.where(np.arange(1500) < 150, y, -1)
    plain, balanced = (fit(index, partial, class_weight=w).predict(X) for w in (None, "balanced"))
    assert np.mean(plain == y) > 0.95
    assert balanced[y == 1].mean() > max(plain[y == 1].mean() + 0.2, 0.5)


def test_class_weights_multiply_the_odds():
    X, y = overlapping(200, 0.5)
    partial = hide_labels(y, per_class=5)
    plain, weighted = (fit(X, partial, class_weight=w).predict_proba(X) for w in (None, {1: 4}))
    assert_allclose(weighted[:, 1] / weighted[:, 0], 4 * plain[:, 1] / plain[:, 0])


def test_known_shares_correct_labels_that_were_picked_evenly():
    X, y = overlapping(800, 0.1)
    index, partial = RowIndex(X), hide_labels(y, per_class=10)
    without = fit(index, partial).score(X, y)
    for shares in {0: 0.9, 1: 0.1}, pd.Series([9, 1]), {1: 0.1}:
        assert fit(index, partial, class_shares=shares).score(X, y) > without + 0.05, shares


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"class_weight": "even"}, "must map classes"),
        ({"class_weight": {7: 2}}, "names 7"),
        ({"class_shares": {0: 0}}, "positive number"),
        ({"class_shares": {0: 1.5}}, "leave out a class"),
        ({"columns": {"a": "text"}}, "data frame"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(*overlapping(30, 0.5), **parameters)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_text_column_is_not_drowned_by_irrelevant_numbers(frame):
    random = np.random.default_rng(0)
    words = [
        ["rain", "cloud", "storm", "wind", "frost"],
        ["goal", "match", "team", "coach", "ball"],
    ]
    y = np.arange(300) % 2
    texts = [" ".join(random.choice(words[c] + ["the", "today", "very"], 8)) for c in y]
    table = frame({"text": texts} | {f"x{j}": random.normal(size=300) for j in range(14)})
    fitted = fit(table, hide_labels(y, per_class=10))
    assert fitted.score(table, y) > 0.97
    assert "column text" in next(iter(fitted.kernel_weights_))


def test_wide_counts_give_the_same_result_sparse_or_dense():
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = random.poisson(np.where(np.arange(1500) % 2 == y[:, None], 0.05, 0.005))
    partial = hide_labels(y, per_class=5)
    sparse = fit(sp.csr_array(X), partial)
    assert sparse.score(X, y) > 0.95
    assert_allclose(sparse.label_distributions_, fit(X, partial).label_distributions_, atol=1e-3)


def test_measurements_beside_wide_counts_are_not_drowned():
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = np.hstack(
        [random.normal(size=(200, 5)) + 4 * y[:, None], random.random((200, 1200)) < 0.02]
    )
    assert accuracy(sp.csr_array(X), y, hide_labels(y, per_class=5)) > 0.95


def test_works_in_a_pipeline():
    pipeline = make_pipeline(PCA(20), sk.SemiKernelClassifier()).fit(DIGITS, FEW_DIGITS)
    assert pipeline.score(DIGITS, DIGIT) > 0.9


def test_rows_beyond_the_graph_are_labeled_as_new_rows(monkeypatch, model):
    monkeypatch.setattr(row_index, "SAMPLE_ROWS", 400)
    monkeypatch.setattr(row_index, "MAX_NODES", 600)
    sampled = fit(DIGITS, FEW_DIGITS)
    assert sampled.is_sampled_
    assert not model.is_sampled_
    assert_allclose(sampled.predict_proba(DIGITS), sampled.label_distributions_, atol=1e-4)
    assert np.mean(sampled.transduction_ == model.transduction_) > 0.93


def test_labels_beyond_the_inducing_points_count(monkeypatch):
    monkeypatch.setattr(labeled_set, "MAX_INDUCING", 40)
    X, y = load_digits(return_X_y=True)
    assert fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.96


def test_cross_fit_never_sees_the_held_out_labels():
    X, y = make_two_moons(300, noise=0.05)
    partial = hide_labels(y, per_class=6)
    labeled = np.flatnonzero(partial != -1)
    folds = np.arange(12) % 3 - 1
    honest = sk.SemiKernelClassifier().cross_fit(X, partial, folds)
    assert np.isnan(honest[folds == -1]).all()
    assert_array_equal(honest[folds >= 0].argmax(axis=1), y[labeled][folds >= 0])
    partial[labeled[folds == 0]] ^= 1
    flipped = sk.SemiKernelClassifier().cross_fit(X, partial, folds)
    assert_allclose(flipped[folds == 0], honest[folds == 0], atol=0.05)
