"""The same model from a mapped file, a torch device and a Dask cluster."""

import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import torch
from contracts.base import allocating_under
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from semikernel import KSC, MSSKSC, MSSKSCClustering
from semikernel.features import Nystrom
from semikernel.kernels import RBF, Laplacian
from semikernel.spectral import sums
from semikernel.spectral.sums import graph_sums

RANK = 40


def rows(n=30_000, n_columns=6):
    X, y = make_blobs(n, n_columns, centers=3, center_box=(-3, 3), random_state=0)
    return X, y, np.where(np.arange(n) % 3 == 0, y, -1)


def given(**parameters):
    return MSSKSC(RBF(0.1), gamma1=0.9, gamma2=1, rank=RANK).set_params(**parameters)


def assert_same_scores(model, expected, X):
    assert_allclose(
        model.decision_function(X[:500]), expected.decision_function(X[:500]), atol=1e-6
    )


def test_mapped_file_is_not_loaded(tmp_path):
    X, _, partial = rows(150_000, 40)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = given(kernel__gamma=0.005)
    with allocating_under(X.nbytes / 2):
        predicted = model.fit(mapped, partial).predict(mapped)
    assert_array_equal(predicted, given(kernel__gamma=0.005).fit(X, partial).predict(X))


def test_transduction_of_many_rows_waits_for_its_first_use():
    X, _, partial = rows(110_000, 2)
    model, spoiled, pickled = (given(rank=5).fit(X, partial) for _ in range(3))
    expected, data = np.where(partial < 0, model.predict(X), partial), pickle.dumps(pickled)
    assert_array_equal(model.transduction_, expected)
    X[:, 1] *= 2
    assert_array_equal(model.transduction_, expected)
    assert_array_equal(pickle.loads(data).transduction_, expected)
    assert max(len(data), len(pickle.dumps(spoiled))) < X.nbytes
    with pytest.raises(ValueError, match="changed in place"):
        _ = spoiled.transduction_


def test_a_gap_outside_the_sample_is_refused():
    X, _, partial = rows()
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        given().fit(X, partial)


@pytest.fixture
def like_a_gpu(monkeypatch):
    """NumPy cannot read a tensor, and one that is made without a device lands on another."""
    monkeypatch.setattr(torch.Tensor, "__array__", lambda *_, **__: pytest.fail("NumPy read it"))
    with torch.device("meta"):
        yield


@pytest.mark.usefixtures("like_a_gpu")
@pytest.mark.parametrize("approximation", ["nystrom", "reduced", "fourier"])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_torch_runs_the_same_blocks(approximation, offset, monkeypatch):
    monkeypatch.setattr(sums, "SMALL_WORK", 0)  # so that float32 is used
    X, _, partial = rows(3000)
    X[:1000] += offset  # far rows take the routes with more digits
    model = given(approximation=approximation, device="cpu").fit(X, partial)
    expected = given(approximation=approximation).fit(X, partial)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=2e-3)
    assert np.mean(model.transduction_ == expected.transduction_) > 0.999


@pytest.mark.usefixtures("like_a_gpu")
def test_torch_clusters():
    X = rows(3000)[0]
    found = (KSC(3, RBF(0.1), rank=RANK, device=device).fit_predict(X) for device in (None, "cpu"))
    assert adjusted_rand_score(*found) > 0.999


@pytest.mark.parametrize(("n_columns", "n"), [(784, 20_000), (6000, 4000), (2, 50_000)])
def test_device_blocks_are_small_and_short(n_columns, n, monkeypatch):
    X, sent = np.broadcast_to(np.arange(n, dtype=np.float32)[:, None], (n, n_columns)), []
    features = Nystrom(RBF(), rank=5).fit(X[:: n // 20])
    monkeypatch.setattr(
        Nystrom,
        "block",
        lambda _, rows, *__: sent.append(rows[0].shape) or torch.ones(len(rows[0]), features.rank_),
    )
    graph_sums(features, X, np.float32, "cpu")
    longest = max(sent)[0]
    assert 3 * 8 * longest * n_columns < 270e6
    assert longest <= 8192  # the float32 sums are no longer than on the host


def test_a_full_device_gets_a_clear_error(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    X, _, partial = rows(3000)
    model = given(device="cpu").fit(X, partial)
    monkeypatch.setattr(Nystrom, "block", full)
    for work in (lambda: model.predict(X), lambda: model.fit(X, partial)):
        with pytest.raises(ValueError, match="GPU ran out of memory"):
            work()


def test_only_rbf_goes_to_a_device():
    X, _, partial = rows(100)
    with pytest.raises(ValueError, match="Laplacian"):
        MSSKSC(Laplacian(), device="cpu").fit(X, partial)


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    # An idle worker may otherwise fetch another's partition, to share the load.
    no_stealing = dask.config.set({"distributed.scheduler.work-stealing": False})
    with no_stealing, LocalCluster(**workers, **loopback) as cluster, Client(cluster) as client:
        yield client


def test_cluster_tunes_and_fits_the_same_model(client):
    X, y, partial = rows()
    lazy_X, lazy_y = da.from_array(X, ((9000, 0, 1, 20_999), 4)), da.from_array(partial, 7000)
    model, expected = MSSKSC(rank=RANK).fit(lazy_X, lazy_y), MSSKSC(rank=RANK).fit(X, partial)
    assert (model.kernel_.gamma_, model.gamma1_) == (expected.kernel_.gamma_, expected.gamma1_)
    assert_same_scores(model, expected, X)
    assert isinstance(model.predict(lazy_X), da.Array)
    assert_array_equal(model.predict(lazy_X).compute(), model.predict(X))
    assert_allclose(model.predict_proba(lazy_X).compute(), model.predict_proba(X))
    assert np.mean(model.transduction_.compute() == expected.transduction_) > 0.999
    assert model.score(lazy_X, da.from_array(y)) == model.score(X, y)


def test_frame_with_text_labels_in_one_partition(client):
    X, y, _ = rows()
    frame = pd.DataFrame(X).add_prefix("x")
    labels = pd.Series(np.array(["a", "b", "c"])[y]).where(frame.index < 100)
    lazy = dd.from_pandas(frame.assign(label=labels), npartitions=3)
    model = given().fit(lazy[list(frame)], lazy["label"])
    assert_same_scores(model, given().fit(frame, labels), frame)
    assert_array_equal(model.predict(lazy[list(frame)]).compute(), model.predict(frame))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[list(frame)[::-1]])


def test_marker_is_resolved_over_all_partitions(client):
    X, y, _ = rows(4000)
    partial = np.where((np.arange(len(y)) < 2000) | (y == 1), y, -1)  # later: only -1 and 1
    model = given().fit(da.from_array(X, (2000, -1)), da.from_array(partial, 2000))
    assert model.classes_.tolist() == [0, 1, 2]
    assert_same_scores(model, given().fit(X, partial), X)


@pytest.mark.parametrize("n", [500, 12_000])
@pytest.mark.parametrize("kind", [KSC, MSSKSCClustering])
def test_cluster_finds_the_same_clusters(client, kind, n):
    X, _, partial = rows(n)
    model = kind(3, RBF(0.1), rank=RANK)
    found = model.fit_predict(da.from_array(X, (n // 3, -1)), partial).compute()
    assert adjusted_rand_score(found, model.fit_predict(X, partial)) > 0.999


def test_only_sums_and_a_sample_travel(client):
    X = da.random.default_rng(0).normal(size=(400_000, 20), chunks=(50_000, -1))
    y = da.where(X[:, 0] > 2, 1, da.where(X[:, 0] < -2, 0, -1))

    def bytes_sent():
        def sent(dask_worker):
            return sum(transfer["total"] for transfer in dask_worker.transfer_outgoing_log)

        return sum(client.run(sent).values())

    before = bytes_sent()
    model = given(kernel__gamma=0.02).fit(X, y)
    assert 0 < bytes_sent() - before < X.nbytes / 10  # less than one partition
    assert model.predict(np.eye(20)[:1] * [[3], [-3]]).tolist() == [1, 0]


def test_fit_survives_a_killed_worker(client, tmp_path):
    X, _, partial = rows()
    client.wait_for_workers(2)
    workers = set(client.run(os.getpid).values())

    def read(block, block_id):
        """Stand for a file. The third read of its last part, in the midst of the sums, is fatal."""
        if block_id[0] == 2:
            (tmp_path / f"{len(list(tmp_path.iterdir()))}").touch()
            if len(list(tmp_path.iterdir())) == 3 and os.getpid() in workers:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    lazy = da.from_array(X, (10_000, -1)).map_blocks(read, meta=X[:0])
    model = given().fit(lazy, partial)
    assert set(client.run(os.getpid).values()) != workers
    assert_same_scores(model, given().fit(X, partial), X)


def test_lengths_must_match(client):
    X, _, partial = rows(100)
    with pytest.raises(ValueError, match="100 rows, but y has 99"):
        given().fit(da.from_array(X), da.from_array(partial[1:]))
