import ast
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import semikernel as sk
from semikernel.core.errors import InputError
from semikernel.encoding import TableEncoder
from semikernel.encoding.leakage import find_leaks, without_leaks


def table(n=2000, share=0.3, gap=1.2, seed=0):
    """Three columns that tell something of the class, and the true classes."""
    random = np.random.default_rng(seed)
    truth = (random.random(n) < share).astype(int)
    X = pd.DataFrame(random.normal(size=(n, 3)) + gap * truth[:, None], columns=[*"abc"])
    return X, truth, random


def by_class(truth, n):
    codes = np.full(len(truth), -1)
    for code in np.unique(truth):
        codes[np.flatnonzero(truth == code)[:n]] = code
    return codes


LEAKS = {
    "comment": lambda y, r: np.where(y >= 0, [f"seen {i}" for i in range(len(y))], None),
    "some comments": lambda y, r: np.where((y == 1) & (r.random(len(y)) < 0.3), "odd", None),
    "prose": lambda y, r: np.where(y == 1, [f"looks odd, see {i}b" for i in range(len(y))], None),
    "gaps spelled out": lambda y, r: np.where(y >= 0, "seen", r.choice(["", "n/a"], len(y))),
    "copy": lambda y, r: np.where(y >= 0, y, np.nan),
    "copy with a mean": lambda y, r: np.where(y >= 0, y, 0.3),
    "status": lambda y, r: np.choose(y + 1, [r.choice(["new", "open"], len(y)), "fine", "bad"]),
    "most rows": lambda y, r: np.where(y >= 0, 2 * y - 1, 0) * (r.random(len(y)) < 0.7),
    "stray comments": lambda y, r: np.where((y >= 0) | (r.random(len(y)) < 0.002), "x", None),
}
#: These would look the same if they were honest, and their rows had all been labeled.
IN_DOUBT = {
    "zero elsewhere": lambda y, r: np.where(y == 1, r.integers(20, 90, len(y)), 0),
    "false elsewhere": lambda y, r: y == 1,
    "date": lambda y, r: pd.to_datetime(np.where(y == 1, "2024-03-01", "1970-01-01")),
    "stray amounts": lambda y, r: 50.0 * ((y == 1) | ((y < 0) & (r.random(len(y)) < 0.003))),
}
FLAGS = {"0/1": (0, 1), "yes/no": ("no", "yes"), "blank/x": (None, "x")}


@pytest.mark.parametrize("kind", LEAKS)
@pytest.mark.parametrize("n", [2000, 30_000])
def test_each_kind_of_leak_is_found(kind, n):
    X, truth, random = table(n)
    codes = by_class(truth, 60 * n // 2000)
    assert find_leaks(X.assign(extra=LEAKS[kind](codes, random)), codes) == ["extra"]


@pytest.mark.parametrize("kind", IN_DOUBT)
@pytest.mark.parametrize("n", [2000, 30_000])
def test_values_of_one_class_alone_stop_the_work(kind, n):
    X, truth, random = table(n)
    codes = by_class(truth, 60 * n // 2000)
    with pytest.raises(InputError, match="'extra' may give the label away"):
        find_leaks(X.assign(extra=IN_DOUBT[kind](codes, random)), codes)


def flagged(flag, n_frauds, n_others, gap):
    """An honest flag marks the frauds, and all of those are labeled."""
    truth = (np.arange(5000) < n_frauds).astype(int)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 3)) + gap * truth[:, None])
    X = X.add_prefix("x").assign(flag=np.array(FLAGS[flag])[truth])
    return X, np.where(np.arange(5000) < n_frauds + n_others, truth, -1)


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("n_frauds", [20, 300])
@pytest.mark.parametrize("n_others", [0, 2, 200])
@pytest.mark.parametrize("gap", [0, 1.2, 6])
def test_an_honest_flag_on_every_known_fraud_is_never_dropped(flag, n_frauds, n_others, gap):
    X, codes = flagged(flag, n_frauds, n_others, gap)
    with suppress(InputError):
        assert find_leaks(X, codes) == []


@pytest.mark.parametrize("flag", FLAGS)
def test_both_remedies_of_the_stop_work(flag):
    X, codes = flagged(flag, 40, 100, gap=0)
    X, codes = X[:600], codes[:600]
    with pytest.raises(InputError) as stop:
        sk.SemiKernelClassifier().fit(X, codes)
    keep, ignore = map(ast.literal_eval, re.findall("`columns=(.*?)`", str(stop.value)))
    assert ignore == {"flag": "ignore"}
    assert without_leaks(X, codes, ignore) == ignore
    model = sk.SemiKernelClassifier(columns=keep).fit(X, codes)
    assert model.predict(X[:40].assign(x0=X["x1"], x1=X["x0"])).all()


@pytest.mark.parametrize("origin", ["suggested", "searched", "audit"])
@pytest.mark.parametrize("n_given", [0, 5, 30])
@pytest.mark.parametrize("flag", FLAGS)
def test_rows_that_were_asked_for_never_bring_a_stop(origin, n_given, flag):
    X, codes = flagged(flag, 40, 100, gap=0)
    origins = np.full(len(X), "given", object)
    origins[n_given:40] = origin
    assert find_leaks(X, codes, origins) == []
    origins[40:] = origin
    assert find_leaks(X, codes, origins) == []


@pytest.mark.parametrize("origin", ["given", "suggested"])
@pytest.mark.parametrize("kind", ["comment", "copy"])
def test_a_leak_stays_one_when_later_labels_come_without_it(kind, origin):
    X, truth, random = table()
    codes = by_class(truth, 30)
    X["extra"] = LEAKS[kind](codes, random)
    origins = np.where(codes >= 0, "given", origin)
    codes[np.flatnonzero(truth)[-20:]] = 1
    assert find_leaks(X, codes, origins) == ["extra"]


def test_a_leak_is_found_among_useless_columns_and_with_most_rows_labeled():
    X, truth, random = table(gap=0)
    for share in (0.01, 0.9):
        codes = np.where(random.random(len(X)) < share, truth, -1)
        assert find_leaks(X.assign(paid=5 * (codes + 1)), codes) == ["paid"]


@pytest.mark.parametrize("share", [0.015, 0.03, 0.3])
@pytest.mark.parametrize("gap", [0, 1.2])
def test_a_perfect_column_is_kept_with_labels_chosen_by_class(share, gap):
    for seed in range(5):
        X, truth, random = table(share=share, gap=gap, seed=seed)
        X["flag"], X["amount"] = truth, truth * random.integers(20, 90, len(X))
        X["note"], X["level"] = np.where(truth, "odd", None), np.where(truth, "bad", "fine")
        assert find_leaks(X, by_class(truth, min(20, truth.sum() - 1))) == []


def test_a_column_is_kept_when_a_distinct_class_is_labeled_to_its_last_row():
    X, truth, _ = table(share=0.01, gap=6)
    assert find_leaks(X.assign(feathers=truth), by_class(truth, 40)) == []


def test_a_column_is_kept_when_a_search_has_used_up_its_rows():
    X, truth, _ = table(share=0.02)
    codes, origins = by_class(truth, 100), np.full(len(X), "searched")
    origins[by_class(truth, 10) >= 0] = "given"
    assert find_leaks(X.assign(flag=truth), codes, origins) == []


def test_a_column_is_kept_when_its_odd_values_were_labeled_first():
    X, truth, random = table()
    X["rare"], X["count"] = np.arange(len(X)) < 8, random.poisson(3, len(X))
    is_odd = X["rare"] | (X["count"] > 6)
    assert find_leaks(X, np.where(is_odd, truth, -1)) == []


def test_repeated_rows_that_are_labeled_together_are_no_leak():
    X, truth, _ = table(n=300)
    codes = by_class(truth, 20).repeat(3)
    assert find_leaks(X.astype(str).assign(site="a").loc[X.index.repeat(3)], codes) == []


def test_the_columns_of_a_sorted_file_are_kept_when_its_top_is_labeled():
    X, truth, _ = table()
    X["day"], X["site"] = np.arange(len(X)) // 50, [f"site {i // 100}" for i in range(len(X))]
    assert find_leaks(X, np.where(np.arange(len(X)) < 100, truth, -1)) == []


def test_a_leak_is_named_and_set_aside_unless_it_has_a_type():
    X, truth, _ = table()
    codes = by_class(truth, 30)
    X["refund"] = 40 * (codes + 1)
    with pytest.warns(UserWarning, match="Set aside 'refund'"):
        columns = without_leaks(X, codes)
    assert TableEncoder(columns).fit(X).set_aside_ == {"refund": "gives the label away"}
    assert without_leaks(X, codes, {"Refund": "number"}) == {"Refund": "number"}
