"""New rows stop where a column is written another way, and pass where they are just other rows."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import semikernel as sk
from semikernel.encoding import TableEncoder

N = 800


def table(seed):
    random = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 180, N), "D")
    return pd.DataFrame(
        {
            "sex": random.choice(["Male", "Female"], N),
            "city": random.choice(
                ["New York", "Rome", "Oslo", "Lima"], N, p=[0.5, 0.3, 0.19, 0.01]
            ),
            "month": days.strftime("%b"),
            "week": days.strftime("W%U"),
            "day": days.strftime("%d/%m/%Y"),
            "weight": random.normal(70, 10, N).round(1),
            "heat": random.normal(21, 2, N).round(1),
            "income": random.lognormal(10, 1, N).round(),
            "signal": random.normal(size=N),
            "share": random.random(N).round(3),
            "visits": random.poisson(2, N),
            "price": [f"${x:,.2f}" for x in random.uniform(5, 3000, N)],
            "length": [f"{x:.1f} cm" for x in random.uniform(5, 30, N)],
            "meter": np.arange(N) * 7.5,
        }
    )


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    path = tmp_path_factory.mktemp("changes") / "encoder.skm"
    sk.save(TableEncoder().fit(table(0)), path)
    return sk.load(path)


CHANGES = [
    ("sex", lambda c: c.str[0]),
    ("sex", lambda c: c.replace("Male", "M")),
    ("sex", lambda c: c.replace("Male", "Man")),
    ("weight", lambda c: (c - c.mean()) / c.std()),
    ("income", np.log),
    ("sex", lambda c: (c == "Male").astype(int)),
    ("sex", lambda c: c.map({"Male": "homme", "Female": "dame"})),
    ("city", lambda c: c.str.replace(" ", "_")),
    ("day", lambda c: c.str.replace(r"(\d+)/(\d+)", r"\2/\1", regex=True)),
    ("weight", lambda c: c * 1000),
    ("weight", lambda c: c * 2.2046),
    ("weight", lambda c: c.map("{:.3f}".format).str.replace(".", ",")),
    ("heat", lambda c: c * 1.8 + 32),
    ("heat", lambda c: c + 273.15),
    ("income", lambda c: c / 1000),
    ("income", lambda c: c * 100),
    ("signal", lambda c: c * 100),
    ("signal", lambda c: c / 1000),
    ("share", lambda c: c * 100),
    ("share", lambda c: c.map("{}%".format)),
    ("price", lambda c: c.str.replace("$", "€")),
    ("length", lambda c: c.str.replace("cm", "in")),
]


@pytest.mark.parametrize(("name", "change"), CHANGES)
@pytest.mark.parametrize("n", [60, N])
def test_a_column_that_is_written_another_way_stops(encoder, name, change, n):
    new = table(1)[:n]
    with pytest.raises(ValueError, match=f"Column '{name}'"):
        encoder.transform(new.assign(**{name: change(new[name])}))


def test_the_check_covers_plain_numbers_and_can_be_left_out():
    numbers = table(0)[["weight", "heat"]]
    encoder = TableEncoder().fit(numbers)
    with pytest.raises(ValueError, match=r"'heat'.*`check_columns=False`"):
        encoder.transform(numbers * [1, 100])
    found = encoder.set_params(check_columns=False).transform(numbers * [1, 100])
    assert_array_equal(found, numbers * [1, 100])


DRIFTS = {
    "hotter": lambda t: t.assign(heat=t.heat + 15),
    "heavier": lambda t: t.assign(weight=t.weight * 1.3),
    "shifted": lambda t: t.assign(signal=t.signal + 10),
    "busier": lambda t: t.assign(visits=t.visits * 3 + 1),
    "running on": lambda t: t.assign(meter=t.meter + 300 * N),
    "later": lambda t: t.assign(month=["Jul", "Aug"] * (N // 2), week="W31", day="01/08/2024"),
    "a new city": lambda t: t.assign(city="Berlin"),
    "more cities": lambda t: t.assign(city=t.city.where(t.share < 0.5, t.week + " town")),
    "bare numbers": lambda t: t.assign(length=t.length.str[:-3], price=t.price.str[1:]),
    "ISO dates": lambda t: t.assign(day="2025-01-02"),
    "no rows": lambda t: t[:0],
}


@pytest.mark.parametrize("name", DRIFTS)
def test_drift_passes(encoder, name):
    new = DRIFTS[name](table(1))
    assert len(encoder.transform(new)) == len(new)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_any_part_of_a_file_passes_and_gives_the_same_rows(encoder, seed):
    new = table(seed)
    whole = encoder.transform(new)
    for name in new:
        order = new.sort_values(name, key=abs if name == "signal" else None).index
        for rows in (order[:1], order[:6], order[:25], order[-6:], order[-25:], order[-300:]):
            assert_array_equal(encoder.transform(new.loc[rows]), whole[rows])


def test_a_stream_follows_growth_but_stops_at_a_jump():
    encoder, weights = TableEncoder(), table(0)[["weight"]][:100]
    for step in range(30):
        encoder.partial_fit(weights * 1.2**step)
    with pytest.raises(ValueError, match="'weight'"):
        encoder.partial_fit(weights * 1.2**30 * 1000)


@pytest.mark.parametrize(
    ("levels", "new", "is_respelled"),
    [
        (["Iran", "Peru", "UK"], "Ireland", False),
        (["car", "bus", "bike"], "camper", False),
        (["IT", "HR", "Sales"], "Intern", False),
        (["Ireland", "Peru", "Japan"], "Iran", False),
        (["Male", "Female"], "M", True),
        (["M", "F"], "Male", True),
        (["United States", "Canada"], "USA", True),
    ],
)
def test_a_new_word_is_not_taken_for_an_old_one_cut_short(levels, new, is_respelled):
    encoder = TableEncoder().fit(pd.DataFrame({"word": levels * 20}))
    with pytest.raises(ValueError, match=new) if is_respelled else nullcontext():
        assert encoder.transform(pd.DataFrame({"word": [new]})).shape[0] == 1


def test_a_file_of_the_smallest_amounts_passes():
    fitted = np.random.default_rng(0).lognormal(9.55, 0.3, 600).round(-3)
    fitted[0] = 1200
    smallest = np.repeat([1000, 1200, 1400, 1700, 1800], 8)
    found = TableEncoder().fit(pd.DataFrame({"x": fitted})).transform(pd.DataFrame({"x": smallest}))
    assert_array_equal(found[:, 0], smallest)


def test_yes_and_no_may_be_cut_short():
    encoder = TableEncoder().fit(pd.DataFrame({"paid": ["yes", "no"] * 10}))
    assert_array_equal(encoder.transform(pd.DataFrame({"paid": ["Y", "n"]})), [[1], [0]])
