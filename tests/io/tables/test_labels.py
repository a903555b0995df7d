import json
import re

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


@pytest.mark.parametrize("rest", [["0"] * 20, ["offen"] * 20, ["TBD"]])
def test_any_label_may_be_the_placeholder_where_gaps_are_expected(rest):
    reader = LabelReader("y")
    reader.read(pa.array(["1", "2", *rest]))
    with pytest.raises(ValueError, match=f"say '{rest[0]}'"):
        reader.refuse_placeholder()


@pytest.mark.parametrize("word", ["??", ".", "Uncategorized", "not_reviewed"])
def test_other_ways_to_say_unknown_are_asked_about(word):
    with pytest.raises(ValueError, match="98% of the rows say"):
        read(["a", "b", *[word] * 98])


@pytest.mark.parametrize(
    "rest", [["-1"] * 7, ["-99.0"] * 7, ["Pending"] * 7, ["TODO"] * 4 + ["not yet labeled"] * 3]
)
def test_placeholders_in_most_rows_are_asked_about_with_remedies_that_work(rest):
    cells = ["0", "1", "?", *rest]
    with pytest.raises(ValueError, match="70% of the rows say") as error:
        read(cells)
    as_gaps, as_classes = map(json.loads, re.findall("`unlabeled=(.*?)`", str(error.value)))
    assert read(cells, unlabeled=as_gaps) == [0, 1, *[None] * 8]
    assert [label is None for label in read(cells, unlabeled=as_classes)] == [
        cell == "?" for cell in cells
    ]


def test_a_large_class_is_no_placeholder():
    assert read(["1", "1", None, *["-1"] * 7]) == [1, 1, None, *[-1] * 7]
    assert read(["spam", "eggs", None, *["ham"] * 7]).count("ham") == 7
    assert read(["a", *["unknown"] * 9], classes=["a", "unknown"]).count("unknown") == 9


@pytest.mark.parametrize(
    "cells",
    [
        ['["café"]', "[]", '["it\'s"]', None],
        ["['café']", "[ ]", '["it\'s"]', ""],
        ['["caf\\u00e9"]', '[""]', "it's", "[]"],
        [["café"], [], ["it's"], None],
    ],
)
def test_a_list_of_one_label_is_that_label(cells):
    assert read(cells) == ["café", None, "it's", None]


def test_other_brackets_are_part_of_a_name():
    assert read(["[1,5]", "(5,9]", "[draft]", None]) == ["[1,5]", "(5,9]", "[draft]", None]
    assert read([[3], [], [4]]) == [3, None, 4]


def test_several_labels_in_a_row_are_asked_about():
    cells = ['["a"]', '["a", "b"]', "[]"]
    with pytest.raises(ValueError, match=r"several labels in a row.*exact_labels=True"):
        read(cells)
    assert read(cells, exact=True) == ["a", '["a", "b"]', None]


def test_exact_labels_keep_codes_apart():
    codes = ["250.0", "250.00", "250", "+250", "m²", "m2", *(f"{n}.1" for n in range(60))]
    assert read([*codes, None], exact=True) == [*codes, None]
    assert read(["250.00", "250.0"], classes=codes[:2]) == ["250.00", "250.0"]
    with pytest.warns(UserWarning, match="'250.0' and '250.00' are taken as one"):
        assert len(set(read(codes[:2]))) == 1
