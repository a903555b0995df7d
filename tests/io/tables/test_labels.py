import numpy as np
import pyarrow as pa
import pytest

from semikernel.io.tables import LabelReader


def read(cells, **options):
    return LabelReader("y", **options).read(pa.array(cells)).tolist()


def test_spellings_of_a_class_are_joined_under_the_most_common():
    with pytest.warns(UserWarning, match="'Spam' and 'spam' and 'spam.' are taken as one"):
        labels = read(["Spam", "spam ", "spam", "spam.", "ham", " ", None, "?"])
    assert labels == [*["spam"] * 4, "ham", None, None, None]
    assert read(["A", "a ", None], exact=True) == ["A", "a", None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "1.0", "-1", None], [1, 1, -1, None]),
        (["1.0", "+2", "1,000", None], ["1.0", "+2", "1,000", None]),
        ([1.0, 2.0, np.nan], [1, 2, None]),
        (["007", "7", None], ["007", "7", None]),
        (["0.5", "1.5", "0.5", None], ["0.5", "1.5", "0.5", None]),
        (["+", "-", "None", None], ["+", "-", "None", None]),
        ([True, False, None], [True, False, None]),
    ],
)
def test_types_of_labels(cells, expected):
    assert repr(read(cells)) == repr(expected)


def test_na_is_unlabeled_only_where_that_is_clear():
    with pytest.warns(UserWarning, match="'NA' in 'y' is taken as unlabeled"):
        assert read(["EU", "NA", "NA"]) == ["EU", None, None]
    with pytest.raises(ValueError, match="'NA' beside 'AF'"):
        read(["EU", "NA", "AF"])
    with pytest.raises(ValueError, match=r"""both '\?' and 'NA'.* `unlabeled=\["\?"\]` if it is"""):
        read(["EU", "NA", "?"])
    assert read(["EU", "NA", "?"], unlabeled=["?"]) == ["EU", "NA", None]
    assert read(["EU", "#N/A", None]) == ["EU", None, None]
    with pytest.raises(ValueError, match="both empty cells and 'NA'"):
        read(["EU", "NA", None])
    assert read(["EU", "NA", None], unlabeled=[""]) == ["EU", "NA", None]
    assert read(["0", "-1", None], unlabeled=["-1"]) == [0, None, None]


def test_later_batches_keep_the_names():
    reader = LabelReader("y", classes=["Spam"])
    assert reader.read(pa.array(["spam", "3"])).tolist() == ["Spam", "3"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.linspace(0, 1, 30), "continuous"),
        (np.linspace(0, 1, 30_000), "continuous"),
        (np.arange(30) * 1017, "continuous"),
        ([f"c{i}" for i in range(1001)] * 2, "limit is 1,000 classes"),
        ([f"c{i}" for i in range(200)], "its own value"),
    ],
)
def test_targets_that_are_not_classes(cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)


@pytest.mark.parametrize(
    "cells", [[*"AaBb"], ["AA", "Aa", "aa"] * 3, ["Polish", "polish", "wax"] * 3]
)
def test_case_that_may_tell_classes_apart_is_asked_about(cells):
    with pytest.raises(ValueError, match="exact_labels=True"):
        read([*cells, None])
    assert read([*cells, None], exact=True) == [*cells, None]


@pytest.mark.filterwarnings("ignore:.*taken as one class")
@pytest.mark.parametrize(
    "cells",
    [
        [*"AAAAAAaB"],
        ["Spam", "spam ", "ham"],
        ["Spam", "spam", "Ham", "ham"] * 5,
        ["Spam", "spam", "SPAM", "ham"] * 5,
        ["No", "no", "yes"],
        ["Yes", "yes", "No"] * 5,
        [*"YyN"] * 5,
    ],
)
def test_slips_and_habits_of_typing_are_joined(cells):
    assert len(set(read(cells))) == 2


def test_case_is_followed_across_batches():
    reader = LabelReader("y", classes=["A", "B"])
    with pytest.raises(ValueError, match="'A' and 'a'"):
        reader.read(pa.array(["a"]))
    assert LabelReader("y", classes=["A", "a"]).read(pa.array(["a", "A"])).tolist() == ["a", "A"]


def test_a_placeholder_in_most_rows_is_asked_about():
    cells = ["a", "b", *["Unknown"] * 98]
    with pytest.raises(
        ValueError, match=r"""98% of the rows say 'Unknown'. Pass `unlabeled=\["Unknown"\]`"""
    ):
        read(cells)
    assert read(cells, unlabeled=["unknown"]) == ["a", "b", *[None] * 98]
    assert read(cells, unlabeled=[""]) == cells
    assert read([*cells[:9], *[None] * 9]) == [*cells[:9], *[None] * 9]


@pytest.mark.parametrize("rest", [["-1"] * 20, ["offen"] * 20, ["TBD"]])
def test_any_label_may_be_the_placeholder_where_gaps_are_expected(rest):
    reader = LabelReader("y")
    reader.read(pa.array(["1", "2", *rest]))
    with pytest.raises(ValueError, match=f"say '{rest[0]}'"):
        reader.refuse_placeholder()


@pytest.mark.parametrize("word", ["??", ".", "Uncategorized", "not_reviewed"])
def test_other_ways_to_say_unknown_are_asked_about(word):
    with pytest.raises(ValueError, match="98% of the rows say"):
        read(["a", "b", *[word] * 98])
