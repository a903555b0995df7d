"""The default classifier and the loop on mapped arrays and Dask collections; the student."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from subsamples import hold_at_most

import semikernel as sk

N = 5000
X, TRUTH = make_classification(N, 6, n_informative=4, class_sep=2, flip_y=0, random_state=1)
Y = np.where(np.arange(N) % 50 == 0, TRUTH, -1)
FRAME = pd.DataFrame(X, columns=[*"abcdef"]).assign(
    n=range(N), sign=np.where(X[:, 0] > 0, "plus", "minus")
)
NAMES = pd.Series(np.array(["no", "yes", None])[Y], name="kind")


@pytest.fixture
def small_memory(monkeypatch):
    hold_at_most(monkeypatch, 600)


def test_mapped_and_partitioned_rows_give_one_result(small_memory, tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = sk.SemiKernelClassifier().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), Y)
    assert mapped.is_sampled_
    assert np.mean(mapped.transduction_ == TRUTH) > 0.9
    assert np.array_equal(mapped.transduction_[Y >= 0], Y[Y >= 0])
    np.testing.assert_allclose(mapped.label_distributions_, mapped.predict_proba(X), atol=1e-5)
    lazy = da.from_array(X, chunks=(777, 4))
    model = sk.SemiKernelClassifier().fit(lazy, da.from_array(Y, chunks=1300))
    assert isinstance(model.transduction_, da.Array)
    assert np.array_equal(model.transduction_.compute(), mapped.transduction_)
    np.testing.assert_allclose(model.novelty_.compute(), mapped.novelty_, atol=1e-5)
    assert np.array_equal(model.predict(lazy).compute(), mapped.predict(X))
    assert len(model.fit(X[:500], Y[:500]).transduction_) == 500


@pytest.mark.parametrize("rows", [X, X.round()], ids=["distinct", "with copies"])
def test_the_order_of_the_rows_changes_no_result(small_memory, rows):
    def fitted(order):
        lazy = da.from_array(rows[order], chunks=(900, -1))
        return sk.SemiKernelClassifier().fit(lazy, Y[order]).predict_proba(rows[:500])

    np.testing.assert_allclose(fitted(np.arange(N)), fitted(X[:, 0].argsort()), atol=1e-3)


def test_mixed_frames_give_one_result_whatever_the_partitions(small_memory):
    results = []
    for n in (1, 7):
        both = dd.from_pandas(FRAME.assign(kind=NAMES), npartitions=n)
        model = sk.SemiKernelClassifier().fit(both[list(FRAME)], both["kind"])
        results.append(model.label_distributions_.compute())
    np.testing.assert_allclose(*results, atol=1e-5)
    assert (list(model.encoder_.set_aside_), model.encoder_.kinds_["sign"]) == (["n"], "category")
    assert model.score(both, np.array(["no", "yes"])[TRUTH]) > 0.9
    with pytest.raises(ValueError, match="5,000 rows, but y has 10"):
        model.fit(both, NAMES[:10])


def test_a_loop_names_rows_by_their_place_among_all(small_memory):
    loop = sk.LabelingLoop(dd.from_pandas(FRAME, npartitions=3))
    for options in {"n": 20}, {"n": 40}, {"n": 250, "audit": True}:
        rows = loop.suggest(**options)
        loop.add_labels(rows, TRUTH[rows])
    assert np.mean(loop.model.transduction_.compute() == TRUTH) > 0.9
    assert loop.assess().estimate.classes["count"].sum() == pytest.approx(N, rel=0.02)
    accepted = loop.accept(0.1)
    assert len(set(accepted.rows)) == round(accepted.share * (N - 310)) > N / 2
    assert np.mean(accepted.labels != TRUTH[accepted.rows]) < 0.1
    found = loop.find(1)
    assert len(found) == N - 310
    assert TRUTH[found[:500]].mean() > 0.9
    assert all(loop.labels.y[row] == label for row, label, _ in loop.explain(4321).neighbors)


def test_the_student_keeps_the_answers_and_each_depends_on_its_row_alone(tmp_path):
    model, new = sk.SemiKernelClassifier().fit(X[:2500], Y[:2500]), X[2500:]
    quick = model.predict_proba(new)
    np.testing.assert_allclose(model.predict_proba(X[:2500]), model.label_distributions_, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(sp.csr_array(new[:99])), quick[:99], atol=1e-3)
    alone = np.vstack([model.predict_proba(row[None]) for row in new[:30]])
    np.testing.assert_allclose(alone, quick[:30], atol=1e-3)
    sk.save(model, tmp_path / "m.skm")
    for twin in sk.load(tmp_path / "m.skm"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(twin.predict_proba(new), quick, atol=1e-6)

    model.predictor_.shortcut_ = None
    full = model.predict_proba(new)
    assert np.mean(np.abs(quick - full).max(axis=1) > 1e-7) > 0.5  # the student did answer
    assert np.mean(quick.argmax(axis=1) != full.argmax(axis=1)) < 0.005
    assert np.abs(quick - full).mean() < 0.02
