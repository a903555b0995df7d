import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.datasets import make_blobs

import semikernel as sk
from semikernel.core.alignment import aligned
from semikernel.encoding import TableModel

X, TRUTH = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(y=TRUTH, key=np.arange(600) % 37)
NAMED = FRAME.rename(index="row {}".format)


@pytest.mark.parametrize(
    "model",
    [sk.LSSVM(), sk.MSSKSC(), sk.IncrementalMSSKSC(), TableModel(sk.KernelKNN())],
    ids=lambda model: type(model).__name__,
)
def test_labels_follow_the_index(model):
    shuffled = NAMED.y.sample(frac=1, random_state=0)
    model.fit(NAMED[["a", "b"]], y=shuffled)
    assert np.mean(model.predict(NAMED[["a", "b"]]) == TRUTH) > 0.99
    assert model.score(NAMED[["a", "b"]], shuffled) > 0.99


@pytest.mark.parametrize("frame", [FRAME, FRAME.set_index("key")], ids=["numbered", "repeating"])
def test_an_index_that_may_mean_nothing_is_refused(frame):
    with pytest.raises(ValueError, match=r"y.loc\[X.index\]"):
        sk.LSSVM().fit(frame[["a", "b"]], frame.y.sample(frac=1, random_state=0))


def test_unrelated_indexes_pair_by_position():
    part = FRAME.sample(200, random_state=0)
    assert aligned(part.reset_index(drop=True), part.y)[1].equals(part.y)


@pytest.fixture(scope="module", params=["threads", "cluster"])
def lazy(request):
    frame = dd.from_pandas(FRAME, npartitions=6)
    if request.param == "threads":
        yield frame
        return
    with Client(processes=False, n_workers=2, threads_per_worker=2, dashboard_address=None):
        yield frame


@pytest.mark.parametrize("step", ["shuffle", "merge", "set_index"])
def test_shuffled_dask_columns_stay_together(lazy, step):
    other = dd.from_pandas(pd.DataFrame({"key": range(37), "more": 1}), npartitions=3)
    if step == "merge":
        frame = lazy.merge(other, on="key", broadcast=False)
    else:
        frame = getattr(lazy, step)("key")
    model = sk.MSSKSC(random_state=0).fit(frame[["a", "b"]], frame.y)
    assert model.score(FRAME[["a", "b"]], TRUTH) > 0.99
    with pytest.raises(ValueError, match="persist that frame"):
        sk.MSSKSC().fit(frame[["a", "b"]].to_dask_array(), frame.y.to_dask_array())


def test_dask_rows_in_a_fixed_order_stay_lazy(lazy):
    rows, labels = lazy[["a", "b"]], lazy.y
    assert aligned(rows, labels)[0] is rows
    fixed = lazy.shuffle("key").persist()
    assert aligned(fixed[["a", "b"]].to_dask_array(), fixed.y.to_dask_array())
