"""Each figure against the truth about the unlabeled rows."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, precision_score, recall_score
from sklearn.utils.class_weight import compute_sample_weight

from semikernel import SemiKernelClassifier
from semikernel.evaluation import Interval, assess, estimate_accuracy, suspect_labels


class Oracle(ClassifierMixin, BaseEstimator):
    """The rows are the true logits, which it may exaggerate or skew."""

    def __init__(self, brag=1.0, skew=0.0):
        self.brag, self.skew = brag, skew

    def fit(self, X, y):
        self.classes_ = np.arange(X.shape[1])
        return self

    def predict_proba(self, X):
        return softmax(self.brag * X + self.skew * (self.classes_ == 0), axis=1)


def world(seed, offsets=(0, 0, 0), spread=2.5, n=2000):
    random = np.random.default_rng(seed)
    X = random.normal(offsets, spread, (n, len(offsets)))
    return X, (X + random.gumbel(size=X.shape)).argmax(axis=1), random


def only(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def holds(classes, name, truth):
    return (classes[f"{name}_low"] <= truth) & (truth <= classes[f"{name}_high"])


@pytest.mark.parametrize("hardness", [0, 4])
def test_intervals_hold_when_the_model_brags_and_the_labels_are_the_hard_rows(hardness):
    covered, widths = [], []
    for seed in range(8):
        X, y, random = world(seed)
        sureness = softmax(X, axis=1).max(axis=1)
        partial = only(y, random.choice(len(y), 150, False, softmax(-hardness * sureness)))
        estimate = estimate_accuracy(Oracle(brag=1.5), X, partial)
        truth, predicted = y[partial < 0], X[partial < 0].argmax(axis=1)
        covered += [
            *holds(estimate.classes, "recall", recall_score(truth, predicted, average=None)),
            *holds(estimate.classes, "precision", precision_score(truth, predicted, average=None)),
            *holds(estimate.classes, "count", np.bincount(y)),
            *[estimate.low < np.mean(truth == predicted) < estimate.high] * 3,
        ]
        widths.append(estimate.high - estimate.low)
    assert np.mean(covered) >= 0.85
    assert np.median(widths) < 0.22


def test_an_audit_corrects_the_counts_and_the_model_narrows_them():
    X, y, random = world(0, spread=6, n=20_000)
    audit = random.choice(len(y), 400, replace=False)
    model = Oracle(skew=3).fit(X, y)
    counts = estimate_accuracy(model, X, only(y, audit), audit=audit).classes.loc[0]
    assert counts["count_low"] < np.sum(y == 0) < counts["count_high"]
    assert counts["count_high"] < np.sum(model.predict_proba(X).argmax(axis=1) == 0)
    residuals = (y == 0)[audit] - model.predict_proba(X[audit])[:, 0]
    powered = len(y) * (model.predict_proba(X)[:, 0].mean() + residuals.mean())
    assert counts["count"] == pytest.approx(powered, abs=2 * len(y) * residuals.std() / 20)
    audit_alone = 2 * 1.645 * len(y) * np.sqrt(1 / 3 * 2 / 3 / 400)
    assert counts["count_high"] - counts["count_low"] < 0.75 * audit_alone


def test_an_audits_interval_is_the_textbooks():
    X, y, random = world(0, n=200_000)
    audit = random.choice(len(y), 2000, replace=False)
    model = Oracle(skew=1).fit(X, y)
    counts = estimate_accuracy(model, X, only(y, audit), audit=audit).classes.loc[0]
    residuals = (y == 0)[audit] - model.predict_proba(X[audit])[:, 0]
    width = 2 * 1.645 * len(y) * residuals.std() / len(audit) ** 0.5
    assert counts["count_high"] - counts["count_low"] == pytest.approx(width, rel=0.03)


def test_a_class_that_was_labeled_by_search_does_not_skew_the_estimate():
    X, y, _ = world(0, (1, 0, 0), spread=4)
    hits = np.flatnonzero((y == 2) & (X[:, 0] > 1))
    partial, origins = only(y, [*range(80), *hits]), ["given"] * 80 + ["searched"] * 1920
    estimate = estimate_accuracy(Oracle(), X, partial, origins=origins)
    assert estimate.low < np.mean((X.argmax(axis=1) == y)[partial < 0]) < estimate.high


def test_uneven_classes_lead_with_balanced_figures_and_the_largest_class_is_a_baseline():
    X, y, _ = world(0, (3, 0), spread=0.6, n=4000)
    partial = only(y, range(500))
    assessment = assess(Oracle(skew=-2.5), X, partial)
    estimate, predicted = assessment.estimate, (X[500:, 1] > X[500:, 0] - 2.5).astype(int)
    assert str(estimate).startswith("Estimated balanced accuracy")
    assert (
        estimate.balanced.low < balanced_accuracy_score(y[500:], predicted) < estimate.balanced.high
    )
    assert estimate.largest_class.low < np.mean(y[500:] == 0) < estimate.largest_class.high
    assert assessment.baseline.verdict == "hurt"
    assert f"does better, by about {-100 * assessment.baseline.gain.value:.0f} points" in str(
        assessment.baseline
    )
    gain = np.mean(y[500:] == predicted) - np.mean(y[500:] == 0)
    assert assessment.baseline.gain.low < gain < assessment.baseline.gain.high


def test_an_interval_whose_ends_read_the_same_is_not_shown():
    assert Interval(0.5, 0.4, 0.6).in_percent(level=0.9) == "50% (90% interval 40% to 60%)"
    assert Interval(0.5, 0.499, 0.501).in_percent() == "50%"


def test_the_right_labels_of_a_rare_class_are_no_suspects():
    X, y, _ = world(0, (4, 0), spread=0.5, n=4000)
    assert np.sum(y[:1000]) > 15
    assert assess(Oracle(), X, only(y, range(1000))).suspects.empty


@pytest.mark.parametrize(("share", "rate"), [(0.06, 0.025), (0.5, 0.23)])
def test_slips_are_found_in_a_rare_class_and_when_they_are_many(share, rate):
    random = np.random.default_rng(0)
    y, is_slip = 1 * (random.random(500) < share), random.random(500) < rate
    X = random.normal(size=(500, 3)) + 2 * y[:, None]
    suspects = suspect_labels(LogisticRegression(), X, y ^ is_slip)["row"]
    assert is_slip[suspects].sum() > 0.8 * max(is_slip.sum(), len(suspects))
    ranked = suspect_labels(LogisticRegression(), X, y ^ is_slip, every_label=True)["row"]
    assert sorted(ranked) == list(range(500))
    assert is_slip[ranked[: is_slip.sum()]].mean() > 0.85


def test_class_weights_are_respected():
    X, y, _ = world(0, (2, 0), spread=1, n=4000)
    model = LogisticRegression(class_weight={0: 1, 1: 4}).fit(X[:400], y[:400])
    estimate = estimate_accuracy(model, X, only(y, range(400)))
    weights = compute_sample_weight(model.class_weight, y[400:])
    assert estimate.weighted.low < model.score(X[400:], y[400:], weights) < estimate.weighted.high
    assert holds(estimate.classes, "count", np.bincount(y)).all()
    assert str(estimate).startswith("Estimated class-weighted accuracy")


def test_the_largest_confusion_is_named_and_counted():
    X, y, random = world(0, spread=12)
    y[(y == 2) & (random.random(len(y)) < 0.3)] = 0
    first = assess(Oracle(), X, only(y, range(300))).confusions.iloc[0]
    assert (first["class"], first["mistaken_for"]) == (0, 2)
    truth = np.sum((y[300:] == 0) & (X[300:].argmax(axis=1) == 2))
    assert first["rows_low"] < truth < first["rows_high"]


@pytest.mark.parametrize("model", [SemiKernelClassifier(), LogisticRegression()], ids=str)
def test_as_many_labels_of_each_class_do_not_pass_for_the_shares(model):
    random = np.random.default_rng(0)
    y = (random.random(2000) < 0.06).astype(int)
    X = random.normal(size=(2000, 3)) + y[:, None] * [1.5, 1, 0]
    rows = np.concatenate([np.flatnonzero(y == code)[:40] for code in (0, 1)])
    partial = only(y, rows)
    if isinstance(model, SemiKernelClassifier):
        predicted = model.fit(X, partial).transduction_[partial < 0]
    else:
        predicted = model.fit(X[rows], y[rows]).predict(X[partial < 0])
    estimate, truth = estimate_accuracy(model, X, partial), y[partial < 0]
    assert estimate.low < np.mean(predicted == truth) < estimate.high
    assert holds(estimate.classes, "count", np.bincount(y)).all()
    assert estimate.classes.loc[1, "count_high"] < 700


def test_known_shares_settle_the_counts():
    random = np.random.default_rng(0)
    y = (random.random(1000) < 0.1).astype(int)
    X = random.normal(size=(1000, 2)) + 0.5 * y[:, None]
    partial = only(y, np.concatenate([np.flatnonzero(y == code)[:20] for code in (0, 1)]))
    rare = estimate_accuracy(SemiKernelClassifier(class_shares={1: 0.1}), X, partial).classes.loc[1]
    assert 70 < rare["count_low"] < rare["count_high"] < 150


def test_labels_by_class_tell_each_recall_however_unsure_the_shares_are():
    X, y, _ = world(0, offsets=(0, -2, -3), spread=0.7)
    partial = only(y, np.concatenate([np.flatnonzero(y == code)[:20] for code in range(3)]))
    model = LogisticRegression().fit(X[partial >= 0], y[partial >= 0])
    _, low, high = estimate_accuracy(model, X, partial).balanced
    assert low < balanced_accuracy_score(y, model.predict(X)) < high < low + 0.4


def test_classes_that_have_no_label_yet_count_against_the_accuracy():
    X, y = make_blobs(600 // np.arange(1, 51), 20, random_state=0)
    model = SemiKernelClassifier().fit(X, partial := only(y, range(150)))
    estimate = estimate_accuracy(model, X, partial)
    assert estimate.low < np.mean((model.transduction_ == y)[150:]) < 0.95
    assert list(estimate.headlines()) == ["accuracy"]
