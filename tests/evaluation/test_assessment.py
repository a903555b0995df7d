import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs, make_moons
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from semikernel import LSSVM, SemiKernelClassifier
from semikernel.encoding import TableModel
from semikernel.evaluation import assess, estimate_accuracy, suspect_labels
from semikernel.evaluation.cross_validation import MAX_UNLABELED
from semikernel.model_selection import LabeledKFold


def blobs(n=300, n_labels=60, spread=1.0):
    X, y = make_blobs(n, centers=[[0, 0], [8, 0], [0, 8]], cluster_std=spread, random_state=0)
    return X, y, np.where(np.arange(n) < n_labels, y, -1)


@pytest.mark.parametrize(
    "estimator",
    [
        SemiKernelClassifier(),
        make_pipeline(StandardScaler(), LSSVM()),
        LabelSpreading(gamma=0.3),
        LogisticRegression(),
        SVC(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_interval_holds_the_true_accuracy_of_any_classifier(estimator):
    X, y, partial = blobs(spread=3.0)
    names = np.array(["c", "a", "b", None], dtype=object)
    estimate = estimate_accuracy(estimator, X, names[partial])
    best_possible = (GaussianNB().fit(X, y).predict(X) == y).mean()
    assert estimate.low < best_possible - 0.02 < estimate.high
    assert estimate.high - estimate.low < 0.25
    assert estimate.classes.index.tolist() == ["a", "b", "c"]
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("estimator", [SemiKernelClassifier(), KNeighborsClassifier(1)])
def test_random_labels_are_not_learned_by_heart(estimator):
    random = np.random.default_rng(0)
    y = np.where(np.arange(200) < 100, random.integers(2, size=200), -1)
    estimate = estimate_accuracy(estimator, random.normal(size=(200, 30)), y)
    assert estimate.low < 0.5 < estimate.high


def test_with_no_unlabeled_rows_precision_and_recall_are_those_of_cross_validation():
    X, y, _ = blobs(spread=4.0)
    predicted = cross_val_predict(GaussianNB(), X, y, cv=LabeledKFold())
    estimate = estimate_accuracy(GaussianNB(), X, y)
    classes = estimate.classes
    np.testing.assert_allclose(
        classes["precision"], precision_score(y, predicted, average=None), atol=0.03
    )
    np.testing.assert_allclose(
        classes["recall"], recall_score(y, predicted, average=None), atol=0.03
    )
    assert estimate.accuracy == pytest.approx((predicted == y).mean(), abs=0.01)


@pytest.mark.parametrize("labels", [[0, 1, 2], [0, 0, 1], [0, 0, 0, 1, 1, 1], [0] * 12 + [1, 2]])
def test_too_few_labels_are_said_to_be_too_few(labels):
    X, _, _ = blobs(60)
    assessment = assess(SemiKernelClassifier(), X, labels + [-1] * (60 - len(labels)))
    assert assessment.estimate.accuracy is None
    assert assessment.baseline is None
    assert "Too few labels" in str(assessment.estimate)
    json.dumps(assessment.to_dict(), allow_nan=False)


def test_a_class_with_one_label_is_never_held_out():
    X, _, partial = blobs()
    partial[-1] = 7
    estimate = estimate_accuracy(SemiKernelClassifier(), X, partial)
    assert estimate.n_tested == 60
    assert np.isnan(estimate.classes.loc[7, "recall"])


def test_minus_one_is_a_class_where_the_estimator_says_so():
    X, y, _ = blobs(90)
    estimate = estimate_accuracy(LSSVM(unlabeled=None), X, y - 1)
    assert estimate.classes["labels"].to_dict() == {-1: 30, 0: 30, 1: 30}
    assert estimate.accuracy > 0.95


def test_audit_rows_undo_a_biased_choice_of_labels():
    X, y, _ = blobs(2000, spread=2.0)
    hardest = np.argsort(GaussianNB().fit(X, y).predict_proba(X).max(axis=1))[:100]
    audit = np.arange(100)
    partial = np.full(len(y), -1)
    partial[[*hardest, *audit]] = y[[*hardest, *audit]]
    labeled = partial != -1
    truth = SVC().fit(X[labeled], y[labeled]).score(X[~labeled], y[~labeled])
    audited = estimate_accuracy(SVC(), X, partial, audit=audit)
    assert estimate_accuracy(SVC(), X, partial).needs_audit
    assert audited.low < truth < audited.high
    assert "100 audit rows" in str(audited)
    assert estimate_accuracy(SVC(), X, partial, audit=np.arange(2000) < 100).low == audited.low


def test_flipped_labels_are_the_suspects():
    X, y, partial = blobs()
    assert suspect_labels(SemiKernelClassifier(), X, partial).empty
    partial[[3, 41]] = (y[[3, 41]] + 1) % 3
    suspects = suspect_labels(SemiKernelClassifier(), X, partial).sort_values("row")
    assert suspects["row"].tolist() == [3, 41]
    assert suspects["label"].tolist() == partial[[3, 41]].tolist()
    assert suspects["likely"].tolist() == y[[3, 41]].tolist()


def test_the_verdict_follows_the_evidence():
    turns = np.linspace(1.5, 16, 400)
    arm = turns[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    X, y = np.vstack([arm, -arm]), np.repeat([0, 1], 400)
    partial = np.where(np.arange(800) % 20 == 0, y, -1)
    spreading = LabelSpreading("knn", n_neighbors=5, alpha=0.9, max_iter=1000)
    assert assess(spreading, X, partial).baseline.verdict == "helped"
    X, _, partial = blobs()
    assert assess(DummyClassifier(), X, partial).baseline.verdict == "hurt"
    assert assess(GaussianNB(), X, partial).baseline.verdict == "unclear"


def test_class_weights_apply_to_both_sides():
    X, y = make_moons((360, 40), noise=0.3, random_state=0)
    names = np.array(["common", "rare"])[y]
    model = LogisticRegression(class_weight="balanced")
    baseline = assess(model, X, names).baseline
    predicted = cross_val_predict(model, X, names, cv=LabeledKFold())
    assert baseline.model_score == pytest.approx(
        recall_score(names, predicted, average="macro"), abs=0.02
    )
    assert baseline.baseline_score > 0.8


def test_a_class_that_is_never_predicted_gets_a_notice():
    X, _, partial = blobs()
    partial[np.flatnonzero(partial == 2)[:6]] = 1
    dummy = assess(DummyClassifier(), X, partial)
    assert dummy.missed_classes() == [0, 2]
    assert [notice.split()[1] for notice in dummy.notices()] == ["0", "2"]
    assert assess(GaussianNB(), X, partial).notices() == []


def test_a_few_unlabeled_rows_are_no_ground_for_a_notice():
    X, y, _ = blobs()
    assert assess(GaussianNB(), X, np.r_[-1, y[1:]]).notices() == []


def test_frames_and_sparse_rows_are_assessed():
    X, _, partial = blobs()
    frame = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 4, "up", "down")})
    frame.index += 1000
    for rows in (frame, sp.csr_array(X)):
        model = SemiKernelClassifier().fit(rows, partial)
        assessment = assess(model, rows, partial)
        assert assessment.estimate.low > 0.85
        assert assessment.baseline.baseline_score > 0.85


def test_a_text_pipeline_gets_its_texts():
    texts, y = ["good film", "bad film"] * 20, ["yes", "no"] * 10 + [None] * 20
    assessment = assess(make_pipeline(CountVectorizer(), MultinomialNB()), texts, y)
    assert assessment.estimate.accuracy > 0.9


def test_refits_see_a_bounded_sample_and_suspects_keep_their_row_numbers():
    class Bounded(LabelSpreading):
        def fit(self, X, y):
            assert len(X) == MAX_UNLABELED + 60
            return super().fit(X[y != -1], y[y != -1])

    rows, _, partial = (array[::-1].copy() for array in blobs(50_000))
    partial[-5] = (partial[-5] + 1) % 3
    assert suspect_labels(Bounded(gamma=0.3), rows, partial)["row"].tolist() == [49_995]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0] * 5 + [-1] * 5, {}, "two classes"),
        ([0, 1] * 4, {}, "inconsistent numbers"),
        ([0, 1] * 5, {"level": 90}, "between 0 and 1"),
    ],
)
def test_bad_input_is_explained(y, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_accuracy(GaussianNB(), np.eye(10), y, **options)


def test_a_row_counter_does_not_become_a_feature_in_the_sample():
    n = 6 * MAX_UNLABELED
    frame = pd.DataFrame({"line": np.arange(n), "noise": np.random.default_rng(0).random(n)})
    y = np.where(np.arange(n) % 500 == 0, np.arange(n) >= n / 2, -1)  # sorted by class
    assessment = assess(TableModel(LSSVM(rank=50)), frame, y)
    assert assessment.estimate.low < 0.5
    assert assessment.baseline.baseline_score < 0.7
