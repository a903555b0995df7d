import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.preprocessing import normalize

import semikernel as sk
from semikernel.encoding import TableEncoder

VECTORS = np.random.default_rng(0).normal(size=(30, 4)).round(3)
CELLS = [*VECTORS.tolist(), None]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"v": CELLS}),
        pd.DataFrame({"v": [*VECTORS, np.nan]}),
        pd.DataFrame({"v": [*map(str, VECTORS.tolist()), "NA"]}),
        pd.DataFrame({"v": [*map(str, VECTORS), None]}),
        pl.DataFrame({"v": CELLS}),
        pa.table({"v": pa.array(CELLS, pa.list_(pa.float32(), 4))}),
    ],
    ids=["lists", "arrays", "text", "NumPy's text", "polars", "fixed size"],
)
def test_vectors_become_one_group_of_unit_rows(table, tmp_path):
    encoder = TableEncoder().fit(table)
    assert [(group.name, group.kind) for group in encoder.groups_] == [("v", "vector")]
    sk.save(encoder, tmp_path / "encoder.skm")
    expected = np.vstack([normalize(VECTORS), np.zeros(4)])
    np.testing.assert_allclose(sk.load(tmp_path / "encoder.skm").transform(table), expected, 1e-5)
    assert encoder.transform(pd.DataFrame({"v": [None]})).tolist() == [[0] * 4]


def test_other_lists_are_set_aside():
    table = pd.DataFrame({"ragged": [[1], [1, 2]], "tags": [["a"], ["b"]], "same": [[1, 2]] * 2})
    assert set(TableEncoder().fit(table.assign(x=[0.5, 2])).set_aside_) == set(table)


def test_odd_vectors_are_named():
    encoder = TableEncoder().fit(pd.DataFrame({"v": CELLS}))
    with pytest.raises(ValueError, match="3 numbers where 4 are expected"):
        encoder.transform(pd.DataFrame({"v": [[1, 2, 3]]}))
    with pytest.raises(ValueError, match="should hold vectors"):
        encoder.transform(pd.DataFrame({"v": ["words"]}))
    with pytest.warns(UserWarning, match="count as empty"):
        assert not encoder.transform(pd.DataFrame({"v": [[1, 2, np.nan, 4]]})).any()
