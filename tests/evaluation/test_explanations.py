import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from semikernel import LabelingLoop, SemiKernelClassifier
from semikernel.core.errors import InputError
from semikernel.evaluation import Reasons


def few(truth, n=80):
    return np.where(np.arange(len(truth)) < n, truth.astype(object), None)


@pytest.fixture(scope="module")
def loop():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(500, 3)), columns=["noise", "debt", "age"])
    X["shop"], X["id"] = random.choice([*"abc"], 500), range(500)
    truth = np.where((X["debt"] > 0.8) | (X["shop"] == "c"), "bad", "good")
    return LabelingLoop(X, few(truth, 150))


def test_the_columns_that_decide_come_first(loop):
    shares = loop.reasons().columns
    assert {*list(shares)[:2]} == {"debt", "shop"}
    assert shares["debt"] + shares["shop"] > 0.7
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("query", "column"),
    [("debt > 1.8 and shop != 'c'", "debt"), ("debt < 0 and shop == 'c'", "shop")],
)
def test_each_row_has_its_own_reason(loop, query, column):
    why = loop.explain(loop.X.query(query).index[-1])
    assert (why.label, next(iter(why.columns))) == ("bad", column)
    assert why.baseline + sum(why.columns.values()) == pytest.approx(why.probability, abs=1e-3)
    assert loop.explain(why.row, "good").columns[column] < -0.2


def test_neighbors_are_the_nearest_labeled_rows_but_the_row_itself(loop):
    points = loop.model.project(loop.X)[:150]
    nearest = np.linalg.norm(points - points[7], axis=1).argsort()[1:6]
    neighbors = loop.explain(7).neighbors
    assert [(n.row, n.label) for n in neighbors] == [(row, loop.labels.y[row]) for row in nearest]


@pytest.mark.parametrize("row", [-1, 500, 1.5])
def test_a_row_that_is_not_there(loop, row):
    with pytest.raises(InputError, match="from 0 to 499"):
        loop.reasons().explain(row)
    with pytest.raises(InputError, match="whole numbers" if row == 1.5 else "from 0 to 499"):
        loop.explain(row)


def test_the_words_that_decide():
    random = np.random.default_rng(0)
    words = random.choice(
        ["the", "my", "order", "today", "please", "again", "was", "for"], (300, 6)
    )
    truth = random.choice(["money", "parcel"], 300)
    words = words.astype(object)
    words[:, 2] = np.where(truth == "money", "Refund", "delivery")
    loop = LabelingLoop([" ".join(row) for row in words], few(truth, 30))
    assert {label: own[0] for label, own in loop.reasons().words.items()} == {
        "money": "refund",
        "parcel": "delivery",
    }
    word, effect = next(iter(loop.explain(np.flatnonzero(truth == "money")[-1]).words.items()))
    assert word == "refund"
    assert effect > 0


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_column_that_decides_among_many(form):
    random = np.random.default_rng(0)
    X = (random.random((300, 60)) < 0.1).astype(float)
    X[:, 45] = np.arange(300) % 2
    y = few(X[:, 45])
    reasons = Reasons(SemiKernelClassifier().fit(form(X), y), form(X), y)
    assert next(iter(reasons.columns)) == next(iter(reasons.explain(299).columns)) == "x45"
