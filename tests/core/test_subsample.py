import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import kstest

from semikernel.core import subsample
from semikernel.core.subsample import ContentSampler
from semikernel.encoding.frames import content_digests

N = 6000
NUMBERS = np.arange(N)
COLUMNS = {
    "whole numbers with a gap": pa.array([None, *NUMBERS[1:].tolist()]),
    "texts": pa.array([None, *(f"é{number}" for number in NUMBERS[1:])]),
    "levels": pa.array(NUMBERS.astype(str)).dictionary_encode(),
    "times": pa.array(NUMBERS.astype("datetime64[s]")),
    "vectors": pa.array([None, [], *([number, 0.5] for number in NUMBERS[2:])]),
    "records": pa.array([{"a": number} for number in NUMBERS]),
}


def lots_of(rows, size, seed=0):
    sampler = ContentSampler(seed)
    pieces = ((at, rows[at : at + size]) for at in range(0, len(rows), size))
    return np.concatenate(
        [
            sampler.hashes(content_digests(at, part), np.zeros(len(part), bool))
            for at, part in pieces
        ]
    )


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_row_keeps_its_lot_in_any_order_and_piece(kind):
    table, order = pa.table({"cells": COLUMNS[kind]}), np.random.default_rng(0).permutation(N)
    hashes = lots_of(table, N)
    assert len(np.unique(hashes)) == N
    assert np.array_equal(lots_of(table.take(order), 700)[order > 1], hashes[order][order > 1])


@pytest.mark.parametrize("n_distinct", [1, 3, 500, N])
@pytest.mark.parametrize("kind", [np.array, pd.DataFrame])
def test_copies_get_uniform_and_independent_lots(n_distinct, kind):
    rows = np.column_stack([NUMBERS % n_distinct, -NUMBERS % n_distinct])
    hashes = lots_of(kind(rows), 170)
    assert len(np.unique(hashes)) == N
    assert kstest(hashes, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(hashes, lots_of(kind(rows), 170, seed=1))[0, 1]) < 0.05
    assert np.array_equal(np.sort(hashes), np.sort(lots_of(kind(rows[::-1]), 1100)))


def test_rows_beyond_those_counted_get_uniform_lots_in_any_pieces(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_COUNTED_ROWS", 1000)
    hashes = lots_of(np.zeros((N, 2)), 700)
    assert len(np.unique(hashes)) == N
    assert np.array_equal(hashes, lots_of(np.zeros((N, 2)), N))
