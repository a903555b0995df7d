import numpy as np
import pandas as pd
import pytest
from contracts.clusterers import ClustererContract
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import semikernel as sk
from semikernel.datasets import make_two_moons


class TestSemiKernelClustering(ClustererContract):
    digits_agreement = 0.75

    def make(self):
        return sk.SemiKernelClustering()


@pytest.mark.parametrize(
    "rows",
    [
        make_two_moons(600, noise=0.05),
        make_blobs([600, 200, 100, 40, 20], n_features=20, cluster_std=3, random_state=0),
        make_blobs(700, 30, centers=33, cluster_std=3, random_state=0),
    ],
    ids=["moons", "unequal", "many"],
)
def test_the_count_comes_from_the_data(rows):
    X, y = rows
    model = sk.SemiKernelClustering().fit(X)
    assert model.n_clusters_ == len(set(y))
    assert adjusted_rand_score(y, model.labels_) > 0.99
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_more_clusters_than_the_index_has_eigenvectors():
    X, y = make_blobs(1100, 30, centers=110, cluster_std=3, random_state=0)
    assert adjusted_rand_score(y, sk.SemiKernelClustering(110).fit_predict(X)) > 0.95


def test_new_rows_of_a_frame_join_their_moon():
    X, y = make_two_moons(900, noise=0.05, random_state=1)
    frame = pd.DataFrame(X * [1, 1000], columns=["a", "b"])
    model = sk.SemiKernelClustering(2).fit(frame[::2])
    assert adjusted_rand_score(y[1::2], model.predict(frame[1::2][["b", "a"]])) == 1


def test_labels_choose_between_two_ways_to_cut():
    random = np.random.default_rng(0)
    plain, faint = random.integers(2, size=(2, 400))
    X = np.column_stack([plain] * 3 + [faint]) + random.normal(0, 0.15, (400, 4))
    labels = np.where(np.arange(400) < 30, np.array(["a", "b"])[faint], None)
    model = sk.SemiKernelClustering(2)
    assert np.mean(model.fit(X, labels=labels).labels_ == faint) > 0.97
    assert model.classes_.tolist() == ["a", "b"]
    assert adjusted_rand_score(faint, model.fit(X, labels).labels_) < 0.5  # y is ignored
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(("count", "cause"), [(2, "3 classes"), (501, "limit is 500")])
def test_a_count_that_cannot_be_is_refused(count, cause):
    X, y = make_blobs(60, random_state=0)
    with pytest.raises(ValueError, match=cause):
        sk.SemiKernelClustering(count).fit(X, labels=y)
