import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from semikernel import SelfTraining
from semikernel.core.labels import LabelEncoder, one_hot, sign_codes
from semikernel.learners import LSSVM


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["a", -1, "b", -1], ["a", "b"]),
        (np.array(["a", -1, "b", -1]), ["a", "b"]),
        (np.array(["a", -1, "b", -1], dtype=object), ["a", "b"]),
        (["a", None, "b", ""], ["a", "b"]),
        (["a", np.nan, "b", pd.NA], ["a", "b"]),
        (pd.Series(["a", None, "b", None]), ["a", "b"]),
        (pd.Categorical(["a", None, "b", None], categories=["c", "b", "a"]), ["a", "b"]),
        (pl.Series(["a", None, "b", None]), ["a", "b"]),
        ([0, -1, 5, -1], [0, 5]),
        (np.array([0, -1, 5, -1], dtype=float), [0.0, 5.0]),
        (pd.Series([0, None, 5, None], dtype="Int64"), [0, 5]),
        (pl.Series([0, None, 5, None]), [0, 5]),
        ([-1, None, 1, np.nan], [-1, 1]),
        ([-1, None, 7, None], [-1, 7]),
        ([False, None, True, None], [False, True]),
    ],
)
def test_gaps_and_classes(y, classes):
    encoder = LabelEncoder().fit(y)
    assert repr(encoder.classes_.tolist()) == repr(classes)
    assert encoder.encode(y).tolist() == [0, -1, 1, -1]


@pytest.mark.parametrize(
    ("unlabeled", "y", "classes"),
    [
        ("auto", [-1, 1], [-1, 1]),
        (-1, [-1, 1], [1]),
        (None, [-1, 0, 1], [-1, 0, 1]),
        (np.nan, [-1, 0, 1], [-1, 0, 1]),
        (0, [-1, 0, 1, None], [-1, 1]),
        ("?", ["a", "?", "b"], ["a", "b"]),
        ("-1", np.array(["a", "-1", "b"]), ["a", "b"]),
        (None, np.array(["a", "-1", "b"]), ["-1", "a", "b"]),
        ("auto", np.array(["a", "-1", ""]), ["-1", "a"]),
    ],
)
def test_marker(unlabeled, y, classes):
    assert LabelEncoder(unlabeled).fit(y).classes_.tolist() == classes


@pytest.mark.parametrize("form", [list, lambda y: np.array(y, dtype=str)])
def test_marker_holds_for_later_batches(form):
    assert LabelEncoder().fit(form([-1, 0, 1])).encode(form([-1, 1])).tolist() == [-1, 1]
    assert LabelEncoder().fit(form([-1, 1])).encode(form([-1, -1])).tolist() == [0, 0]


def test_new_classes_keep_the_old_codes():
    encoder = LabelEncoder().fit(["m", None, "z"])
    assert encoder.encode(["a"]).tolist() == [2]
    assert encoder.extend(["z", "b", None, "a"]).classes_.tolist() == ["m", "z", "a", "b"]


@pytest.mark.parametrize(
    ("y", "message"),
    [(["a", 2], "mixes text"), ([0.5, 1], "continuous"), (None, "is None"), (np.eye(2), "1d")],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        LabelEncoder().fit(y)


def test_only_signs_warn_a_semi_supervised_estimator():
    with pytest.warns(UserWarning, match="Found no unlabeled row"):
        SelfTraining(LSSVM()).fit([[0], [1]], [-1, 1])


def test_code_matrices():
    assert_array_equal(one_hot(np.array([1, -1]), 3), [[0, 1, 0], [0, 0, 0]])
    assert_array_equal(sign_codes(np.array([1, -1]), 3), [[-1, 1, -1], [0, 0, 0]])


@pytest.mark.parametrize("counts", [{-1: 5, 0: 20, 1: 20}, {-2: 3, -1: 30, 0: 3, 1: 3}])
def test_a_minus_one_that_may_be_a_class_is_named(counts):
    y = np.repeat(list(counts), list(counts.values()))
    with pytest.warns(UserWarning, match="`unlabeled=None` if it is a class"):
        LSSVM().fit(y[:, None], y)
    assert -1 in LSSVM(unlabeled=None).fit(y[:, None], y).predict(y[:, None])
    assert -1 not in LSSVM(unlabeled=-1).fit(y[:, None], y).classes_
