from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from saved_models import QUERIES

import semikernel as sk
from semikernel.encoding.drift import Drift, RowProfile
from semikernel.encoding.drift.detector import COMBINATIONS

FORMAT_1 = Path(__file__).parents[1] / "io" / "format_1"
ENGLISH = [
    "my",
    "order",
    "came",
    "late",
    "and",
    "the",
    "box",
    "was",
    "open",
    "so",
    "please",
    "send",
    "a",
    "refund",
    "for",
    "this",
    "item",
]


def table(n, seed, start="2024-01-01"):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n, 2)), columns=["heat", "height"])
    X["weight"] = X["height"] + random.normal(scale=0.1, size=n)
    X["shop"] = random.choice(["north", "south", "east"], n)
    X["day"] = pd.date_range(start, periods=n, freq="h")
    X["note"] = [" ".join(words) for words in random.choice(ENGLISH, (n, 8))]
    return X


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    X, path = table(600, 0), tmp_path_factory.mktemp("drift") / "model.skm"
    y = np.where(np.arange(600) < 40, X["heat"] > 0, -1)
    sk.save(sk.SemiKernelClassifier().fit(X, y), path)
    return sk.load(path)


def test_later_rows_of_the_same_kind_are_no_drift(model):
    drift = Drift(model, table(2000, 1, start="2026-01-01"))
    assert drift.is_complete
    assert drift.share < 0.04
    assert drift.shifted == {}


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("heat", 7.0),
        ("heat", None),
        ("shop", "west"),
        ("note", "bitte schickt mir mein Geld zurück"),
    ],
)
def test_the_share_and_the_column_are_told(model, column, value):
    X = table(1000, 1)
    X.loc[:149, column] = value
    drift = Drift(model, X)
    assert drift.share == pytest.approx(0.16, abs=0.025)
    assert next(iter(drift.columns.items())) == (column, pytest.approx(0.15, abs=0.02))


def test_numbers_that_never_went_together(model):
    X = table(1000, 1)
    X["weight"] *= -1
    assert Drift(model, X).columns[COMBINATIONS] > 0.5


def test_a_shift_within_the_range(model):
    X = table(1000, 1).assign(shop="east")
    X["heat"] = X["heat"].abs().clip(upper=2)
    drift = Drift(model, X)
    assert drift.share < 0.04
    assert drift.shifted == pytest.approx({"shop": 2 / 3, "heat": 0.5}, abs=0.08)


def test_chunks_add_up_and_a_few_rows_are_no_shift(model):
    X = table(900, 1)
    X.loc[600:, "heat"] += 9
    whole, pieces = Drift(model, X), Drift(model, X[:5])
    assert pieces.shifted == {}
    pieces.update(X[5:700]).update(X[:0]).update(X[700:])
    assert (pieces.share, pieces.columns) == (whole.share, whole.columns)
    assert pieces.shifted == pytest.approx(whole.shifted)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_many_columns_with_long_tails_raise_no_alarm(form):
    X = np.random.default_rng(0).lognormal(size=(1200, 150))
    masks, _ = RowProfile().fit(form(X[:200])).compare(form(X[200:]))
    assert np.any([*masks.values()], axis=0).mean() < 0.06


def test_a_format_1_file_tells_what_is_out_of_range():
    model = sk.load(FORMAT_1 / "SemiKernelClassifier.skm")
    drift = Drift(model, np.array([[4.0, 4, 3], [4, 40, 3]]))
    assert (drift.share, drift.columns, drift.is_complete) == (0.5, {"x1": 0.5}, False)
    model = sk.load(FORMAT_1 / "SemiKernelClassifier-table.skm")
    assert Drift(model, QUERIES["table"]).columns["color"] == pytest.approx(1 / 3)
