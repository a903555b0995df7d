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
        assert read(["EU", "NA"]) == ["EU", None]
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
