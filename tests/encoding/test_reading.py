"""A column is read one way, its values stay apart, and its type is what a person would call it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import semikernel as sk
from semikernel.encoding import ScaledTableEncoder, TableEncoder, TableModel
from semikernel.encoding.columns.categories import loose_keys

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
N = 600


def column(cells, name="c"):
    return pd.DataFrame({name: list(cells)})


def features(cells, kind=None):
    return TableEncoder(kind and {"c": kind}).fit_transform(column(cells))


def day(text):
    return (pd.Timestamp(text) - pd.Timestamp(0)) / pd.Timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,23", "1,234", "1,5"], [1.23, 1.234, 1.5]),
        (["1.234", "2,5", "1.234,5"], [1234, 2.5, 1234.5]),
        (["1,234", "2.5", "1.234"], [1234, 2.5, 1.234]),
        (["1,234 kg", "2,5 kg", "3 kg"], [1.234, 2.5, 3]),
        (["1,234 €", "2,50 €", "3 €"], [1.234, 2.5, 3]),
        ([f"{cell:>20}" for cell in ("1,234", "2,5", "7")], [1.234, 2.5, 7]),
        (["1,23,456", "12,345", "7"], [123456, 12345, 7]),
        ([*["7", "1,234"] * 4000, "2,5"], [*[7, 1.234] * 4000, 2.5]),
    ],
)
def test_one_decimal_mark_a_column(cells, expected):
    encoder = TableEncoder()
    assert_allclose(encoder.fit_transform(column(cells))[:, 0], expected)
    assert_allclose([encoder.transform(column([c]))[0, 0] for c in cells[:3]], expected[:3])


def test_a_given_order_of_day_and_month_stands():
    cells = ["01/02/2024", "13/01/2024", "03.04.2024"]
    expected = [day("2024-01-02"), day("2024-01-13"), day("2024-03-04")]
    with pytest.warns(UserWarning, match="read as date-mdy"):
        encoder = TableEncoder({"c": "date-mdy"}).fit(column(cells))
    assert_array_equal(encoder.transform(column(cells))[:, 0], expected)
    assert_array_equal([encoder.transform(column([c]))[0, 0] for c in cells], expected)


def test_each_date_is_read_as_it_is_alone():
    cells = {
        "2024-02-03T01:00+01:00": "2024-02-03",
        "2024-02-04T06:00": "2024-02-04 06:00",
        "13/02/24 6:00 PM": "2024-02-13 18:00",
        "2024/03/02": "2024-03-02",
        "Mon, 4/3/2024": "2024-03-04",
        "5 Mar 24": "2024-03-05",
        "6/3/98": "1998-03-06",
    }
    encoder, expected = TableEncoder().fit(column(cells)), [*map(day, cells.values())]
    assert_array_equal(encoder.transform(column(cells))[:, 0], expected)
    assert_array_equal([encoder.transform(column([c]))[0, 0] for c in cells], expected)


def test_an_issue_trackers_dates_are_dates():
    times = pd.date_range("2020-11-01 01:00", periods=60, freq="17h")
    written = [f"{t.day}/{t:%b/%y} {t.hour % 12 or 12}:{t:%M %p}" for t in times]
    assert_array_equal(features(written), features(times))


@pytest.mark.parametrize(
    "spell",
    [
        lambda s: f"{s // 60}:{s % 60:02}",
        lambda s: f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}",
        lambda s: f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0:"),
        lambda s: f"{s // 3600}h {s // 60 % 60}m {s % 60}s".removeprefix("0h "),
        lambda s: str(pd.Timedelta(seconds=s)),
    ],
    ids=["minutes", "hours", "either", "units", "pandas"],
)
@pytest.mark.parametrize("kind", [None, "number"])
def test_durations_are_seconds(spell, kind, tmp_path):
    seconds = np.random.default_rng(0).integers(600, 5000, 50).tolist()
    encoder = TableEncoder(kind and {"c": kind}).fit(column([*map(spell, seconds), "DNF", "DNF"]))
    sk.save(encoder, tmp_path / "encoder.skm")
    encoder = sk.load(tmp_path / "encoder.skm")
    assert encoder.kinds_ == {"c": "number"}
    assert "c=dnf" in encoder.get_feature_names_out()
    assert_array_equal(encoder.transform(column(map(spell, seconds)))[:, 0], seconds)
    assert encoder.transform(column(["25:00:01"]))[0, 0] == 90_001


def test_dates_in_both_orders_need_a_type():
    with pytest.raises(ValueError, match="date-dmy or date-mdy"):
        features(["13/01/2024", "01/14/2024", "01/02/2024"])


@pytest.mark.parametrize(
    "levels",
    [
        ["1.1", "1.10", "1.2"],
        ["007", "7", "07"],
        ["None", "Unknown", "Nuts", None],
        ["None", "Unknown"],
        ["NA", "EU", None],
        ["+", "-", None],
        ["yes", "no", "unknown", None],
        ["AA", "Aa", "aa"],
        ["1 vehicle", "2 vehicles", "3 to 4", "5 or more"],
        ["5 kg", "5 g", "7 kg"],
        ["$5", "€5", "$7"],
        [*map(str, range(15)), "refused", "15+", None],
        [*(f"{i / 2}" for i in range(10, 40)), "<5", "not measured", "5 est."],
        [*(f"2024-03-{i:02}" for i in range(1, 20)), "ongoing", "never", None, "9999-12-31"],
        [*(f"{i} {unit}" for i in range(1, 16) for unit in ("days", "weeks"))],
    ],
    ids=lambda levels: str(levels[-3:]),
)
def test_different_cells_get_different_rows(levels):
    cells = levels * 20
    encoder = TableEncoder()
    matrix = encoder.fit_transform(column(cells))
    assert len(np.unique(matrix, axis=0)) == len(levels)
    assert_array_equal([encoder.transform(column([c]))[0] for c in levels], matrix[: len(levels)])
    assert len(encoder.sources_) == len(set(encoder.get_feature_names_out())) == matrix.shape[1]


@pytest.mark.parametrize(
    ("fitted", "other"),
    [
        (["007", "012", "100"], [7, 12, 100]),
        (["New York", "Rome", "NA"], [" new  york", "ROME", None]),
        (["1", "2", "n/a"], [1.0, 2.0, np.nan]),
        (["yes", "no", "maybe"], ["TRUE", "false", "Maybe"]),
    ],
)
def test_a_level_is_found_as_another_program_writes_it(fitted, other):
    encoder = TableEncoder({"c": "category"}).fit(column(fitted * 9))
    assert_array_equal(encoder.transform(column(other)), encoder.transform(column(fitted)))


def test_keys_ignore_case_spaces_and_the_type_of_a_number():
    assert loose_keys(pa.array(["New  York ", "1.0", "N/A", None])) == ["new york", "1", "", ""]
    assert loose_keys(pa.array([1.0])) == loose_keys(pa.array([1])) == ["1"]
    assert len(set(loose_keys(pa.array(["12345678901234567", "12345678901234568"])))) == 2


def test_stray_spellings_of_a_level_merge():
    assert features([*["M", "F"] * 30, "m", "f ", "F"]).shape[1] == 2


@pytest.mark.parametrize(
    ("n_codes", "spell"),
    [(40, int), (200, int), (200, "P{}".format)],
    ids=["postcodes", "many postcodes", "product codes"],
)
def test_codes_tell_the_class(n_codes, spell):
    random = np.random.default_rng(0)
    codes = random.choice(np.arange(10_000, 99_999), n_codes, replace=False)
    which = random.permutation(np.arange(10 * n_codes) % n_codes)
    frame = column(map(spell, codes[which])).assign(x=random.normal(size=len(which)))
    truth = which % 2
    y = np.where(np.arange(len(truth)) < 4 * n_codes, truth, -1)
    model = sk.SemiKernelClassifier(random_state=0).fit(frame, y)
    assert np.mean((model.transduction_ == truth)[y < 0]) > 0.93


def test_many_codes_are_known_without_their_zeros_but_not_in_another_form():
    codes = [f"{7 * number:05}" for number in range(400)]
    encoder = TableEncoder().fit(column(codes * 5))
    expected = encoder.transform(column(codes))
    assert len(np.unique(expected, axis=0)) == len(codes)
    assert_array_equal(encoder.transform(column(map(int, codes))), expected)
    with pytest.raises(ValueError, match="no code like 'P-00000'"):
        encoder.transform(column(f"P-{code}" for code in codes))


RANDOM = np.random.default_rng(0)
MEASURES = {
    "count": RANDOM.poisson(3, N),
    "age": RANDOM.normal(45, 12, N).round(),
    "even age": RANDOM.integers(18, 90, N),
    "rating": RANDOM.integers(1, 6, N),
    "mostly zero": RANDOM.geometric(0.1, N) * (RANDOM.random(N) < 0.2),
    "loan": RANDOM.choice([1000, 1500, 2500, 5000, 12000, 30000], N),
    "steps": RANDOM.binomial(20, 0.5, N) * 3,
}


@pytest.mark.parametrize("name", MEASURES)
def test_measurements_stay_one_feature(name):
    assert features(MEASURES[name]).shape[1] == 1


def test_pixels_stay_numbers():
    encoder = TableEncoder().fit(pd.DataFrame(load_digits().data))
    assert [group.name for group in encoder.groups_] == ["numbers"]


def test_answers_that_often_repeat_are_levels_and_text():
    rare = [f"the {a}{b} part" for a in "bcdfghklmn" for b in ("east", "west", "north", "south")]
    encoder = TableEncoder().fit(column([*["south", "midwest"] * 50, *rare]))
    assert encoder.kinds_ == {"c": "category"}
    assert len(np.unique(encoder.transform(column(rare)), axis=0)) == len(rare)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_texts_are_one_column(form):
    texts = [f"{word} {i}" for word in ("win a prize", "lunch today") for i in range(20)]
    model = sk.SemiKernelClassifier().fit(form(texts), ["spam", *[None] * 38, "ham"])
    assert model.predict(form(["a prize", "at lunch"])).tolist() == ["spam", "ham"]


@pytest.mark.parametrize("share", [0.02, 0.1])
@pytest.mark.parametrize("stand_in", [-999, 99999])
def test_stand_ins_are_gaps(share, stand_in):
    wine = pd.DataFrame(load_wine().data)
    blank = wine.mask(np.random.default_rng(0).random(wine.shape) < share)
    expected = ScaledTableEncoder().fit_transform(blank)
    assert_array_equal(ScaledTableEncoder().fit_transform(blank.fillna(stand_in)), expected)
    clean = TableEncoder().fit(wine)
    assert_array_equal(clean.transform(blank.fillna(stand_in)), clean.transform(blank))


@pytest.mark.parametrize("wild", [9999, -4321.5, 1e12])
@pytest.mark.parametrize("row", [0, 200], ids=["labeled", "unlabeled"])
def test_one_wild_cell_does_no_harm(wild, row):
    X, truth = make_blobs(300, centers=[[0, 0, 0], [9, 9, 0], [18, 0, 9]], random_state=0)
    X[row, 0] = wild
    frame, y = pd.DataFrame(X), np.where(np.arange(300) < 15, truth, -1)
    assert TableModel(sk.MSSKSC(random_state=0)).fit(frame, y).score(frame, truth) > 0.95
    clusters = TableModel(sk.KSC(3, random_state=0)).fit(frame).predict(frame)
    assert adjusted_rand_score(truth, clusters) > 0.95


def test_a_wild_date_leaves_the_others_their_size():
    dates = [*pd.date_range("2024", periods=300).strftime("%d.%m.%Y"), *["31.12.9999"] * 30]
    assert ScaledTableEncoder().fit_transform(column(dates))[:300, 0].std() > 0.4


@pytest.mark.parametrize(
    ("first", "later"),
    [("run", "stop"), (0, 1.5), (None, 3), (None, "late"), (1, None), (0, "err")],
)
def test_a_stream_uses_a_column_once_it_varies(first, later):
    encoder = TableEncoder().partial_fit(column([first] * 50))
    before = encoder.transform(column([first]))
    after = encoder.partial_fit(column([first, later] * 25)).transform(column([first, later]))
    assert_array_equal(after[:1], before)
    assert (after[0] != after[1]).any()


def test_views_within_other_types_are_read():
    words = pa.array([["a"], ["b", "c"]] * 5, pa.list_(pa.string_view()))
    record = pa.array([{"k": "a"}] * 10, pa.struct({"k": pa.string_view()}))
    table = pa.table({"words": words, "record": record, "x": np.arange(10) / 3})
    for frame in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        encoder = TableEncoder({"words": "category"}).fit(frame)
        assert encoder.kinds_ == {"words": "category", "x": "number"}


def test_scikit_learns_tools_take_tables():
    X, y = make_blobs(90, centers=[[0, 0], [5, 5]], random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(color=["r", "g"] * 45)
    for estimator in (sk.LSSVM(), sk.KernelKNN()):
        assert cross_val_score(TableModel(estimator), frame, y, scoring="roc_auc").min() > 0.9
    pipeline = make_pipeline(ScaledTableEncoder()).set_output(transform="pandas")
    assert list(pipeline.fit_transform(frame)) == ["a", "b", "color=g", "color=r"]
    assert list(pipeline.transform(frame)) == ["a", "b", "color=g", "color=r"]
    with config_context(transform_output="pandas"):
        assert isinstance(TableEncoder().fit_transform(frame), np.ndarray)
