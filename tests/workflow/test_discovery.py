import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import roc_auc_score

import semikernel as sk
from semikernel.auto import NewClasses, RowIndex
from semikernel.auto.active import new_classes
from semikernel.evaluation import describe_clusters

TOPICS = [
    ["refund", "money", "charged", "invoice"],
    ["parcel", "late", "courier", "tracking"],
    ["password", "login", "locked", "account"],
]


def messages(n=300):
    random, topics = np.random.default_rng(0), np.arange(n) % 3
    filler = ["please", "the", "my", "help", "today", "again", "is", "very"]
    texts = [
        " ".join(random.permutation([*random.choice(TOPICS[t], 4), *random.choice(filler, 3)]))
        for t in topics
    ]
    return pd.DataFrame({"text": texts}), topics


def test_clusters_of_texts_have_their_words_and_count_the_labels():
    X, topics = messages()
    loop = sk.LabelingLoop(X)
    assert [group.labels for group in loop.clusters()] == [{}] * 3
    loop.add_labels([0, 3], ["billing", "billing"])
    for group in loop.clusters():
        (topic,) = set(topics[group.rows])
        assert set(group.traits[:4]) == set(TOPICS[topic])
        assert group.labels == ({"billing": 2} if topic == 0 else {})


def test_traits_name_numbers_levels_and_dates_and_pass_over_noise():
    random, odd = np.random.default_rng(0), np.arange(200) % 2
    table = pd.DataFrame(
        {
            "size": odd * 10 + random.choice([1.5, 2, 2.5], 200),
            "color": np.where(odd, "red", random.choice(["blue", "gray"], 200)),
            "day": pd.to_datetime(np.where(odd, "2024-03-01", "2021-01-05")),
            "noise": random.normal(size=200),
        }
    )
    even, odd = (set(group.traits) for group in describe_clusters(RowIndex(table), odd))
    assert odd == {"size high (11.5 to 12.5)", "color = red", "day = 2024-03-01"}
    assert {"size low (1.5 to 2.5)", "day = 2021-01-05"} < even
    assert not any("noise" in trait or "red" in trait for trait in even)


def test_typical_rows_are_near_the_middle_and_differ():
    X = np.array([0, 4, 5, 5, 5, 6.1, 10, 100, 101])[:, None]
    group = describe_clusters(RowIndex(X), (X[:, 0] > 50).astype(int))[0]
    assert X[group.typical[:3], 0].tolist() == [5, 4, 6.1]


def test_sparse_rows_are_told_by_the_columns_that_they_have():
    odd = np.arange(80) % 2
    X = sp.csr_array((np.linspace(1, 2, 80), (np.arange(80), 7 * odd)), (80, 2000))
    assert [group.traits for group in describe_clusters(RowIndex(X), odd)] == [["x0"], ["x7"]]


def test_a_class_without_labels_is_pointed_out_until_it_has_one():
    X, topics = messages()
    loop = sk.LabelingLoop(X)
    known = np.flatnonzero(topics < 2)[:20]
    loop.add_labels(known, topics[known])
    (group,) = loop.new_classes()
    assert set(topics[group.rows]) == {2}
    assert group.size > 90
    assert set(group.traits[:4]) == set(TOPICS[2])
    loop.add_labels(group.typical, [2] * len(group.typical))
    assert np.mean(loop.model.transduction_ == topics) > 0.85
    loop.add_labels(range(30, 120), topics[30:120])
    assert loop.new_classes() == []


def test_the_size_of_a_new_class_is_estimated_from_a_sample(monkeypatch):
    monkeypatch.setattr(new_classes, "MAX_UNLABELED", 500)
    X, y = make_blobs(1500, centers=10 * np.eye(3), random_state=0)
    (group,) = sk.LabelingLoop(X, np.where((y < 2) & (np.arange(1500) < 60), y, -1)).new_classes()
    assert set(y[group.rows]) == {2}
    assert len(group.rows) < 250 < 400 < group.size < 600


def test_the_score_beats_novelty_and_low_confidence():
    X, y = load_digits(return_X_y=True)
    index, areas = RowIndex(X), []
    for seed in range(3):
        is_new = y % 3 == seed
        labels = np.where(~is_new & (np.random.default_rng(seed).random(len(y)) < 0.06), y, -1)
        model = sk.SemiKernelClassifier().fit(index, labels)
        ours, doubt = NewClasses(model, index, labels).scores, -model.label_distributions_.max(1)
        free = labels < 0
        areas.append([roc_auc_score(is_new[free], s[free]) for s in (ours, model.novelty_, doubt)])
    assert np.mean(areas, axis=0).argmax() == 0


def test_the_far_side_of_a_known_class_is_no_new_class():
    X, y = make_blobs(1200, centers=[[0, 0], [12, 0]], random_state=0)
    loop = sk.LabelingLoop(X)
    rows = np.argsort(np.abs(X[:, 0] - 6))[:240:3]  # as suggestions do, keep to the border
    loop.add_labels(rows, y[rows])
    assert np.mean(NewClasses(loop.model, loop.index, loop.labels.y).scores > 0.5) > 0.3
    assert loop.new_classes() == []


def test_a_stray_number_does_not_outweigh_a_text():
    X, topics = messages()
    X["floor"] = np.random.default_rng(0).integers(1, 60, len(X))
    assert [len(set(topics[group.rows])) for group in sk.LabelingLoop(X).clusters()] == [1] * 3
