import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import StandardScaler

from semikernel.core.outliers import winsorize
from semikernel.core.scaling import summarize

WINE = load_wine().data


@pytest.mark.parametrize("X", [WINE, load_digits().data], ids=["wine", "digits"])
def test_clean_columns_get_plain_z_scores(X):
    summary = summarize(X)
    assert summary.winsorizer is None
    assert_allclose(summary.z_scores()(X), StandardScaler().fit_transform(X).clip(-6, 6), atol=1e-9)


@pytest.mark.parametrize("sentinel", [-999, -9999, 99999, -999.9, -999.25, -32768, 1e30])
@pytest.mark.parametrize("share", [0.02, 0.1, 0.4])
def test_sentinels_count_as_the_median(sentinel, share):
    is_gap = np.random.default_rng(0).random(WINE.shape) < share
    filled = np.where(is_gap, np.nanmedian(np.where(is_gap, np.nan, WINE), axis=0), WINE)
    spoiled = np.where(is_gap, sentinel, WINE)
    assert_array_equal(winsorize(spoiled), filled)
    for name in ("standardized", "own", "z_scores"):
        found, expected = (getattr(summarize(X), name)()(X) for X in (spoiled, filled))
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("n", [30, 1000])
@pytest.mark.parametrize("outlier", [-1e7, 123.4, 5e15])
def test_an_outlier_leaves_the_others_their_size(n, outlier):
    X = np.random.default_rng(0).normal(size=(n, 2))
    X[3, 1] = outlier
    scaled = summarize(X).z_scores()(X)
    assert np.delete(scaled[:, 1], 3).std() > 0.85
    assert (np.sign(outlier) * scaled[:, 1]).argmax() == 3


def test_real_values_that_look_like_sentinels_stay():
    random = np.random.default_rng(0)
    ages, incomes = random.integers(18, 100, 500), random.integers(0, 40_000, 500)
    incomes[:5] = 99_999
    groups = random.normal(size=500) + np.repeat([0, 50, 100], [450, 25, 25])
    X = np.column_stack([ages, incomes, groups, 99 * (ages > 50)])
    assert_array_equal(winsorize(X), X)


def test_a_scale_keeps_its_winsorizer_on_fewer_columns():
    X = WINE.copy()
    X[::9, [2, 7]] = -999
    scale, weights = summarize(X).standardized(), np.arange(13.0)
    assert_allclose(scale.weighted(weights, 8)(X), (scale(X) * weights)[:, 5:], rtol=1e-5)


def test_a_networks_inputs_ignore_sentinels():
    scaling = pytest.importorskip("semikernel.neural.inputs")
    spoiled = np.where(np.random.default_rng(0).random(WINE.shape) < 0.05, -999, WINE)
    scaler = scaling.ColumnScaler().fit(spoiled, np.arange(0, len(WINE), 3))
    assert_array_equal(scaler.transform(spoiled), scaler.transform(winsorize(spoiled)))
    assert scaler.in_range(spoiled).min() > 0.8


@pytest.mark.parametrize("unmeasured", [0, -1])
def test_a_repeated_far_value_is_drawn_in(unmeasured):
    heat = np.random.default_rng(0).normal(37, 0.6, (400, 1)).round(1)
    heat[:40] = unmeasured
    scaled = summarize(heat).z_scores()(heat)
    assert scaled[40:].std() > 0.25
    assert scaled[:40].max() < scaled[40:].min()
