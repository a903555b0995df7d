import string

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler, normalize

import semikernel as sk
from semikernel.encoding import ScaledTableEncoder, TableEncoder, TableModel
from semikernel.encoding.kinds import ColumnKind, SetAside

WORDS = ["free", "prize", "call", "now", "café", "meeting", "lunch", "today", "win", "see", "you"]
N = 60


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "key": [f"{i:03d}" for i in range(N)],
            "size": np.where(np.arange(N) % 6, random.normal(size=N), np.nan),
            "color": random.choice(["red", "green", "blue"], N),
            "paid": random.random(N) < 0.5,
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, N), "D"),
            "note": [" ".join(random.choice(WORDS, 6)) for _ in range(N)],
            "site": "north",
        }
    )


def test_kinds_and_groups(frame):
    encoder = TableEncoder()
    matrix = encoder.fit_transform(frame)
    assert encoder.kinds_ == {
        "size": "number",
        "color": "category",
        "paid": "number",
        "when": "date",
        "note": "text",
    }
    assert encoder.set_aside_ == {"key": "identifier", "site": "constant"}
    parts = {group.name: matrix[:, group.start : group.stop] for group in encoder.groups_}
    assert list(parts) == ["numbers", "categories", "gaps", "note"]
    assert sum(part.shape[1] for part in parts.values()) == matrix.shape[1]
    np.testing.assert_allclose(parts["numbers"][:, 0], frame["size"].fillna(frame["size"].median()))
    np.testing.assert_array_equal(parts["categories"], pd.get_dummies(frame["color"]))
    np.testing.assert_array_equal(parts["gaps"][:, 0], frame["size"].isna())


def test_text_equals_scikit_learns_tfidf(frame):
    matrix = TableEncoder().fit_transform(frame[["note"]].replace("café", "cafe", regex=True))

    def phrases(text):
        words = [word.lower().strip(string.punctuation) or word for word in text.split()]
        return [*words, *map(" ".join, zip(["<start>", *words], words, strict=False))]

    texts = frame["note"].str.replace("café", "cafe")
    peers = (
        TfidfVectorizer(analyzer=analyzer, ngram_range=sizes, sublinear_tf=True, min_df=2)
        for analyzer, sizes in [("char_wb", (1, 4)), (phrases, (1, 1))]
    )
    characters, words = (peer.fit_transform(texts).toarray() for peer in peers)
    expected = np.hstack([characters, words * len(texts) / 900])
    left, strengths, _ = np.linalg.svd(expected, full_matrices=False)
    expected = normalize(left * strengths * np.minimum(strengths, strengths[1]))
    np.testing.assert_allclose(matrix @ matrix.T, expected @ expected.T, atol=1e-4)


def test_polars_text_cells_and_column_order_change_nothing(frame):
    encoder = TableEncoder()
    expected = encoder.fit_transform(frame)
    for other in (pl.from_pandas(frame), frame.astype(str).fillna("?")):
        np.testing.assert_allclose(TableEncoder().fit_transform(other), expected)
    shuffled = frame.iloc[:, :0:-1].rename(columns=str.upper).assign(extra=1)
    np.testing.assert_array_equal(encoder.transform(shuffled), expected)


def test_a_saved_encoder_gives_each_row_the_same_features_alone(frame, tmp_path):
    encoder = TableEncoder()
    expected = encoder.fit_transform(frame)
    sk.save(encoder, tmp_path / "encoder.skm")
    assert b"prize" not in (tmp_path / "encoder.skm").read_bytes()
    loaded = sk.load(tmp_path / "encoder.skm")
    for row in (0, 1, N - 1):
        np.testing.assert_allclose(loaded.transform(frame[row : row + 1])[0], expected[row])


def test_an_all_numeric_frame_gives_its_varying_columns():
    X = np.random.default_rng(0).normal(size=(N, 4)) * [1, 0, 1, 1]
    encoder = TableEncoder().fit(pd.DataFrame(X))
    np.testing.assert_array_equal(encoder.transform(pd.DataFrame(X)[[3, 2, 0]]), X[:, [0, 2, 3]])
    np.testing.assert_array_equal(encoder.transform(X), X[:, [0, 2, 3]])
    gaps = pd.DataFrame(np.full((1, 4), np.nan))
    np.testing.assert_array_equal(encoder.transform(gaps)[0], np.median(X, axis=0)[[0, 2, 3]])


def test_unseen_categories_and_empty_texts_are_zero(frame):
    encoder = TableEncoder().fit(frame[["color", "note"]])
    new = pd.DataFrame({"color": ["pink", " RED"], "note": [None, None]})
    np.testing.assert_array_equal(np.nonzero(encoder.transform(new)), [[1], [2]])


def test_rare_levels_are_pooled():
    matrix = TableEncoder().fit_transform(pd.DataFrame({"a": [*"xxxxyyyy", "p", "q"]}))
    np.testing.assert_array_equal(matrix.sum(axis=0), [4, 4, 2])


RANDOM = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("n", np.arange(N) + 1000, "identifier"),
        ("n", RANDOM.permutation(N), "identifier"),
        ("n", [None, 2, *range(2, N)], "identifier"),
        ("Invoice No.", np.arange(N) * 37, "identifier"),
        ("atomic number", np.arange(N) % 9, "number"),
        ("Order date", 45_000 + np.arange(N), "date"),
        ("joined", 45_000 + np.arange(N) % 9, "date"),
        ("createdAt", 45_000 + np.arange(N) % 9, "date"),
        ("joined", np.arange(N) % 2, "number"),
        ("when", ["2024-01-31", "45123", "45124.5"] * (N // 3), "date"),
        ("update", 45_000 + np.arange(N) % 9, "number"),
        ("customerId", RANDOM.choice(10**6, N, replace=False), "identifier"),
        ("code", [f"AB-{i * 7919:x}1" for i in range(N)], "identifier"),
        ("price", RANDOM.choice(10**6, N, replace=False), "number"),
        ("price", np.sort(RANDOM.choice(10**6, N, replace=False)), "number"),
        ("age", np.sort(RANDOM.integers(18, 90, N)), "number"),
        ("humid", RANDOM.choice(10**3, N, replace=False), "number"),
        ("length", [f"{i / 7:.1f} cm" for i in range(N)], "number"),
        ("store_id", RANDOM.integers(0, 4, N), "category"),
        ("zip", RANDOM.choice(["02134", "10001", "00501"], N), "category"),
        ("rooms", RANDOM.choice(["1", "2", "3+"], N), "category"),
        ("grade", pd.Categorical(RANDOM.integers(0, 3, N)), "category"),
        ("y_predicted", RANDOM.integers(0, 3, N), "added by semikernel"),
        ("own_confidence", RANDOM.random(N), "number"),
        ("sort code", [f"{40 + i % 3}-34-{56 + i % 3}" for i in range(N)], "category"),
        ("season", [f"{2013 + i % 5}-{14 + i % 5}" for i in range(N)], "category"),
        ("titer", [f"1:{10 * 2 ** (i % 6)}" for i in range(N)], "category"),
        ("arrival", [f"{6 + i % 15:02}:{i:02}" for i in range(N)], "date"),
        ("blob", [b"\xff"] * N, "unsupported type"),
    ],
)
def test_inference(name, values, expected):
    encoder = TableEncoder().fit(pd.DataFrame({"x": np.linspace(0, 1, N), name: values}))
    assert (encoder.kinds_ | encoder.set_aside_)[name] == expected


def test_types_can_be_given(frame):
    encoder = TableEncoder({"key": "number", "note": "ignore", "paid": "category"}).fit(frame)
    assert (encoder.kinds_["key"], encoder.kinds_["paid"]) == ("number", "category")
    assert encoder.set_aside_["note"] == "ignored"


def test_large_offsets_keep_their_precision():
    column = 1e9 + np.array([0, 1, 1, 5])
    np.testing.assert_array_equal(
        TableEncoder().fit_transform(pd.DataFrame({"t": column}))[:, 0], column
    )


def test_ambiguous_dates_need_a_type():
    dates = pd.DataFrame({"d": ["01/02/2024", "02/02/2024"]})
    with pytest.raises(ValueError, match="date-dmy or date-mdy"):
        TableEncoder().fit(dates)
    for kind, apart in [("date-dmy", 1), ("date-mdy", 31)]:
        assert np.ptp(TableEncoder({"d": kind}).fit_transform(dates)[:, 0]) == apart


def test_a_spreadsheets_day_counts_are_the_dates_that_they_stand_for():
    dates = pd.date_range("2024-01-01", periods=N, freq="9D")
    serials = pd.DataFrame({"date": (dates - pd.Timestamp("1899-12-30")).days})
    encoder = TableEncoder().fit(serials)
    expected = TableEncoder().fit_transform(pd.DataFrame({"date": dates}))
    for cells in (serials, pd.DataFrame({"date": dates.strftime("%d.%m.%Y")})):
        np.testing.assert_allclose(encoder.transform(cells), expected, atol=1e-4)


def test_what_stream_adds_is_no_feature(frame):
    streamed = frame.assign(y_predicted="a", y_new_cluster=np.arange(N) % 2)
    assert TableEncoder().fit(streamed).set_aside_["y_new_cluster"] == "added by semikernel"


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: x,
        lambda x: x.astype(np.float32),
        lambda x: x.astype(str),
        lambda x: x.astype(str).str.replace("inf", "Infinity"),
        lambda x: x.map("{:,}".format),
        lambda x: x.astype(str).str.replace(".", ","),
    ],
    ids=["float64", "float32", "text", "Infinity", "grouped", "decimal comma"],
)
@pytest.mark.parametrize("n_infinite", [1, 20])
@pytest.mark.filterwarnings("error")
def test_an_infinite_cell_is_a_gap(spell, n_infinite):
    x = pd.Series(np.random.default_rng(0).integers(10_000, size=N) / 2)
    x[:n_infinite] = np.resize([np.inf, -np.inf], n_infinite)
    written, blank = pd.DataFrame({"x": spell(x)}), pd.DataFrame({"x": x.mask(np.isinf(x))})
    encoder, expected = TableEncoder(), TableEncoder().fit_transform(blank)
    np.testing.assert_array_equal(encoder.fit_transform(written), expected)
    np.testing.assert_array_equal(encoder.transform(written[:3]), expected[:3])


def test_types_are_members_and_plain_strings_alike(frame, tmp_path):
    encoder = TableEncoder({"paid": ColumnKind.CATEGORY, "size": SetAside.LEAK}).fit(frame)
    sk.save(encoder, tmp_path / "encoder.skm")
    refitted = clone(sk.load(tmp_path / "encoder.skm")).fit(frame)
    assert refitted.kinds_["paid"] is ColumnKind.CATEGORY
    assert refitted.set_aside_["size"] is SetAside.LEAK
    assert repr(refitted.columns) == repr(encoder.columns)


def test_stray_text_among_numbers_is_named():
    with pytest.warns(UserWarning, match="'a' should hold numbers, but has '1O'"):
        matrix = TableEncoder().fit_transform(pd.DataFrame({"a": [*np.arange(31) / 2, "1O"]}))
    assert matrix[-1, 0] == 7.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns="size"), "no column 'size'"),
        (lambda f: f.assign(size=f["color"]), "'size' should hold numbers"),
        (lambda f: f.assign(size=f["when"]), "'size' should hold numbers"),
        (lambda f: f.assign(when=1.5), "'when' should hold dates"),
        (lambda f: f.assign(when="01/02/2024"), "the day or the month"),
        (lambda f: np.zeros((2, 2)), "table of 7 columns"),
    ],
)
def test_wrong_new_rows(frame, change, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(frame).transform(change(frame))


def test_wrong_tables(frame):
    with pytest.raises(ValueError, match="No column is left"):
        TableEncoder().fit(frame[["key", "site"]])
    with pytest.raises(ValueError, match="cannot be 'float'"):
        TableEncoder({"size": "float"}).fit(frame)
    with pytest.raises(ValueError, match="Did you mean 'color'"):
        TableEncoder({"colour": "text"}).fit(frame)


def test_scaled_numbers_are_z_scores():
    numbers = pd.DataFrame(np.random.default_rng(0).normal(5, [1, 100], (N, 2)))
    expected = StandardScaler().fit_transform(numbers)
    np.testing.assert_allclose(ScaledTableEncoder().fit_transform(numbers), expected)


def test_a_table_model_learns_and_is_saved(frame, tmp_path):
    truth = frame["color"] == "red"
    frame = frame[["color", "key", "size"]]
    model = TableModel(sk.MSSKSC()).fit(
        frame, truth.map({True: "r", False: "o"}).where(frame.index < 30)
    )
    sk.save(model, tmp_path / "model.skm")
    loaded = sk.load(tmp_path / "model.skm")
    assert list(loaded.classes_) == ["o", "r"]
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert np.mean((loaded.predict(frame) == "r") == truth) > 0.9
