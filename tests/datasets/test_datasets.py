import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semikernel.datasets import hide_labels, make_concentric, make_linked, make_two_moons


@pytest.mark.parametrize("make", [make_two_moons, make_linked, make_concentric])
def test_sets_are_balanced_and_seeded(make):
    X, y = make(101)
    assert sorted(np.bincount(y)) == [50, 51]
    assert_array_equal(make(101)[0], X)
    assert not np.allclose(make(101, random_state=1)[0], X)


def test_circles_have_whole_radii():
    X, y = make_concentric(n_classes=3, noise=0)
    assert_allclose(np.linalg.norm(X, axis=1), y + 1)


def test_rings_are_linked():
    X, y = make_linked(noise=0)
    first, second = X[y == 0], X[y == 1]
    assert_allclose(np.hypot(first[:, 0], first[:, 1]), 1)
    assert_allclose(np.hypot(second[:, 0] - 1, second[:, 2]), 1)
    assert not first[:, 2].any()
    assert not second[:, 1].any()


def test_hide_labels_keeps_some_of_each_class():
    y = np.repeat([0, 1, 2], [40, 10, 1]).astype(np.uint8)
    for options, counts in [
        ({}, [1, 1, 1]),
        ({"per_class": 3}, [3, 3, 1]),
        ({"share": 0.2}, [8, 2, 1]),
    ]:
        partial = hide_labels(y, **options)
        assert np.bincount(partial[partial >= 0]).tolist() == counts
        assert_array_equal(partial[partial >= 0], y[partial >= 0])


@pytest.mark.parametrize("classes", [["a", "b"], [-1, 1]])
def test_other_labels_are_hidden_by_none(classes):
    assert set(hide_labels(classes * 3)) == {*classes, None}


def test_one_amount_at_a_time():
    with pytest.raises(ValueError, match="either"):
        hide_labels([0, 1], 1, share=0.5)
