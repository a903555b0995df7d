import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from semikernel.core.blocks import block_slices, map_blocks, sum_blocks

X = np.random.default_rng(0).normal(size=(1000, 3))
#: So wide that blocks have the fewest rows.
WIDE = 10**9


def gram(block):
    return block.T @ block, len(block)


@pytest.fixture(params=["memory", "partitions"])
def place(request):
    with dask.config.set(scheduler="synchronous"):
        yield np.asarray if request.param == "memory" else lambda rows: da.from_array(rows, 90)


@settings(max_examples=30, database=None, deadline=None)
@given(st.integers(0, 50_000), st.integers(0, 10**6), st.integers(1, 4))
def test_blocks_cover_each_row_once(n, width, scale):
    rows = np.arange(n)
    assert_array_equal(np.concatenate([rows[span] for span in block_slices(n, width, scale)]), rows)


def test_map_equals_the_whole(place):
    stacked = map_blocks(lambda a, b: a * b[:, None], place(X), place(X[:, 0]), width=WIDE)
    assert_array_equal(stacked, X * X[:, :1])


def test_map_takes_sparse_rows_and_tuples():
    stacked = map_blocks(
        lambda pair: pair[0] @ X[0] + pair[1], (sp.csr_array(X), X[:, 0]), width=WIDE
    )
    assert_allclose(stacked, X @ X[0] + X[:, 0])


@pytest.mark.parametrize("chosen", [None, X[:, 0] > 0, np.arange(1000) == 500])
def test_sum_equals_the_whole(place, chosen):
    where = None if chosen is None else place(chosen)
    rows = X if chosen is None else X[chosen]
    total, count = sum_blocks(gram, place(X), width=WIDE, where=where)
    assert_allclose(total, rows.T @ rows)
    assert count == len(rows)


def test_sum_over_no_rows_has_no_terms(place):
    assert sum_blocks(gram, place(X), width=WIDE, where=place(np.zeros(1000, bool))) == []


def test_float32_terms_are_added_in_float64():
    rows = np.r_[2**25, np.zeros(63), np.tile(np.eye(64)[0], 10)].astype(np.float32)
    assert sum_blocks(lambda block: [block.sum()], rows, width=WIDE)[0] == 2**25 + 10


def test_threads_do_not_change_the_sum():
    totals = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            totals.append(sum_blocks(gram, X.astype(np.float32), width=WIDE)[0])
    assert_array_equal(*totals)


def test_an_error_in_a_block_surfaces_and_restores_blas():
    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(ZeroDivisionError):
            map_blocks(lambda block: block * (1 / (len(block) - 40)), X, width=WIDE)
        assert threadpool_info() == before
