import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit, ndtri

from semikernel.auto import RowIndex
from semikernel.auto.active.expectations import Finding
from semikernel.auto.active.finding import find
from semikernel.auto.active.ranking import Ranking
from semikernel.core.errors import InputError


def rare(n=2000, n_members=100, gap=2.0, seed=0):
    """Members differ in two of eight columns. They come first."""
    X = np.random.default_rng(seed).normal(size=(n, 8))
    X[:n_members, :2] += gap
    return X, np.arange(n) < n_members


def labels(truth, rows):
    y = np.full(len(truth), None)
    y[rows] = np.where(truth[rows], "rare", "other")
    return y


def test_members_alone_give_a_ranking_and_recall_but_no_precision():
    X, truth = rare()
    found = find(X, labels(truth, np.arange(10)), "rare")
    assert sorted(found) == list(range(10, 2000))
    assert truth[found[:50]].mean() > 0.7
    _, precision, recall = found.at(200)
    assert recall.low <= truth[found[:200]].sum() / 90 <= recall.high
    assert recall.low > 0.3
    assert precision.value is found.left.value is found.probabilities is None
    assert 90 <= found.left.high < 1000
    assert "not how many" in found.caveat


def test_a_known_share_gives_the_precision():
    X, truth = rare()
    found = find(X, labels(truth, np.arange(10)), "rare", share=0.05)
    assert found.left == (90, 90, 90)
    assert found.probabilities.sum() == pytest.approx(90, rel=0.1)
    for depth in (20, 500):
        precision = found.at(depth).precision
        assert precision.low <= truth[found[:depth]].mean() <= precision.high
    assert precision.high < precision.low + 0.1


@pytest.mark.parametrize("n_members", [40, 300])
def test_one_round_of_labels_tells_how_many_are_left(n_members):
    holds = []
    for seed in range(5):
        X, truth = rare(n_members=n_members, gap=2.5, seed=seed)
        index = RowIndex(X)
        read = find(index, labels(truth, np.arange(10)), "rare")[: n_members // 2 + 20]
        origins = np.where(np.arange(len(X)) < 10, "given", "searched")
        found = find(index, labels(truth, [*range(10), *read]), "rare", origins=origins)
        left = truth[found.rows].sum()
        holds.append(found.left.low <= left <= found.left.high)
        assert found.left.value == pytest.approx(left, rel=0.7, abs=15)
    assert sum(holds) >= 4


def test_found_rows_that_pass_for_given_ones_get_no_figures():
    X, truth = rare(gap=1.5)
    index = RowIndex(X)
    read = find(index, labels(truth, np.arange(10)), "rare")[:100]
    found = find(index, labels(truth, [*range(10), *read]), "rare")
    assert found.left.value is None
    assert found.depths == []
    assert "picked by likeness" in found.caveat


def test_noise_promises_no_more_than_chance():
    X, truth = rare(gap=0)
    rows = np.random.default_rng(0).choice(len(X), 400, replace=False)
    found = find(X, labels(truth, rows), "rare")
    assert found.at(160).precision.value < 0.15
    assert found.at(160).recall.value < 0.25


def test_the_posterior_finds_a_known_curve():
    """On average, since the count of members in one audit is itself a tenth off."""
    n, origins, figures = 10_000, np.full(3000, "audit"), []
    curve = lambda places: expit(-4 - 2 * ndtri(places))  # noqa: E731
    for seed in range(10):
        places, chances = np.random.default_rng(seed).random((2, 3000))
        ranking = Ranking(np.arange(n), np.zeros(n), n, n * places)
        is_member = chances < curve(places)
        found = Finding("rare", ranking, np.arange(3000), is_member, origins, None, seed)
        figures.append([found.left.value, found.at(500).precision.value])
    left, precision = np.mean(figures, axis=0)
    rates = curve((np.arange(n) + 0.5) / n)
    assert left == pytest.approx(rates.sum(), rel=0.12)
    assert precision == pytest.approx(rates[:500].mean(), abs=0.03)


def texts(truth):
    random = np.random.default_rng(0)
    words = random.choice([f"word{letter}" for letter in "abcdefghijklmnopq"], (len(truth), 6))
    words[truth, 0] = "chargeback"
    return [" ".join(row) for row in words]


def counts(truth):
    X = sp.random_array((len(truth), 3000), density=0.003, rng=0, format="lil")
    X[np.flatnonzero(truth), :3] = 1
    return X.tocsr()


def mixed(truth):
    noise = np.random.default_rng(0).normal(size=len(truth))
    return pd.DataFrame({"size": noise, "shop": np.where(truth, "b", "a")})


@pytest.mark.parametrize("make", [texts, counts, mixed])
def test_one_member_finds_the_others_in_any_kind_of_rows(make):
    truth = np.arange(400) < 20
    found = find(make(truth), labels(truth, [0]), "rare")
    assert truth[found[:19]].mean() > 0.6  # one row does not tell which of its words matter
    assert "Too few" in found.caveat


def test_a_single_unlabeled_row_is_ranked():
    X, truth = rare(n=30, n_members=5)
    found = find(X, labels(truth, np.arange(29)), "rare")
    assert list(found) == [29]
    assert found.left.high <= 1


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([50], {}, "no row has that label"),
        (range(60), {}, "nothing is left"),
        (range(5), {"share": 0.01}, "at least 0.0833"),
    ],
)
def test_bad_input(rows, options, message):
    X, truth = rare(n=60, n_members=10)
    with pytest.raises(InputError, match=message):
        find(X, labels(truth, list(rows)), "rare", **options)
