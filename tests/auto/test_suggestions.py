import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics.pairwise import rbf_kernel

import semikernel as sk
from semikernel.auto import RowIndex
from semikernel.auto.active.suggestions import NOISE, _reduce_variance
from semikernel.datasets import hide_labels

X, Y = make_blobs(300, centers=[[0, 0], [10, 0], [0, 10], [40, 40]], random_state=0)


def test_picks_equal_a_naive_greedy_search():
    gram = rbf_kernel(np.random.default_rng(0).normal(size=(30, 2)))

    def variance(rows):
        solved = np.linalg.solve(gram[np.ix_(rows, rows)] + NOISE * np.eye(len(rows)), gram[rows])
        return np.trace(gram - gram[rows].T @ solved)

    picks = []
    for _ in range(5):
        picks.append(min(set(range(30)) - set(picks), key=lambda row: variance([*picks, row])))
    assert_array_equal(_reduce_variance(gram, np.ones(30), np.ones(30), 5), picks)


def test_without_labels_each_group_gets_a_row():
    assert sorted(Y[sk.suggest(X, n=4)]) == [0, 1, 2, 3]


@pytest.mark.parametrize("n_known", [1, 2, 3])
def test_groups_that_no_label_has_reached_come_first(n_known):
    partial = np.where(n_known > Y, hide_labels(Y, per_class=3), -1)
    assert Y[sk.suggest(X, partial, n=5)[0]] >= n_known


def test_suggested_rows_beat_random_ones():
    pixels, y = (part[:800] for part in load_digits(return_X_y=True))
    digits = RowIndex(pixels)

    def errors(rows):
        partial = np.where(np.isin(np.arange(800), rows), y, -1)
        return np.sum(sk.SemiKernelClassifier().fit(digits, partial).transduction_ != y)

    audits = [sk.suggest(digits, n=20, audit=True, random_state=seed) for seed in range(3)]
    assert errors(sk.suggest(digits, n=20)) < 0.7 * np.mean([errors(rows) for rows in audits])


@pytest.mark.parametrize("known", [[2], [0, 1, 2]])
def test_looking_for_one_class(known):
    partial = np.where(np.isin(Y, known), hide_labels(Y, per_class=2), -1)
    assert_array_equal(Y[sk.suggest(X, partial, n=10, find_class=2)], 2)


@pytest.mark.parametrize("audit", [False, True])
def test_labeled_and_excluded_rows_are_never_offered(audit):
    partial = hide_labels(Y, per_class=5)
    rows = sk.suggest(X, partial, n=1000, audit=audit, exclude=np.arange(50))
    assert sorted(rows) == [row for row in range(50, 300) if partial[row] == -1]


def test_copies_of_a_row_come_last():
    rows = np.arange(200) % 8
    assert len(set(rows[sk.suggest(pd.DataFrame(X[rows], columns=["a", "b"]), n=8)])) == 8


def test_minus_one_is_unlabeled_when_the_only_label_so_far_is_one():
    partial = np.where(np.arange(300) == np.argmax(Y == 1), 1, -1)
    assert 1 not in Y[sk.suggest(X, partial, n=3, exclude={5, 6})]
    assert len(sk.suggest(X, partial, n=3)) == 3


def test_nothing_is_left_to_suggest():
    assert len(sk.suggest(X, Y)) == 0


def test_a_class_without_a_label_cannot_be_sought():
    with pytest.raises(ValueError, match="no row has that label"):
        sk.suggest(X, None, find_class="spam")
