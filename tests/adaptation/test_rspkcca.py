import numpy as np
import pandas as pd
import pytest
from contracts import ClassifierContract
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import laplacian
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import semikernel as sk
from semikernel import RSPKCCA
from semikernel.adaptation.base import class_pairs
from semikernel.datasets import hide_labels, make_two_moons
from semikernel.graph.affinity import NeighborGraph
from semikernel.kernels import RBF, center


class TestRSPKCCA(ClassifierContract):
    large = 8000
    exempt = {
        "test_scikit_learn_checks": "they call fit(X, y), without a source domain",
        "test_cross_validation_scores_only_labeled_rows": "it gives no source domain",
    }

    def make(self):
        return RSPKCCA(rank=100)

    def fit(self, X, y, **parameters):
        return self.make().set_params(**parameters).fit(X, y, X_source=X[:, 1:], y_source=y)


def halves():
    """The top and bottom halves of 500 digits; the first 200 rows are known pairs."""
    X, y = (part[:500] for part in load_digits(return_X_y=True))
    return X[:, :30], X[:, 30:], y, np.column_stack([np.arange(200)] * 2)


def rotated(X, degrees):
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    return X @ [[cosine, sine], [-sine, cosine]]


@pytest.mark.parametrize("label_weight", [0, 2])
def test_equals_the_block_system(label_weight):
    random = np.random.default_rng(0)
    (X1, _, y1), (X2, _, y2) = blobs(45, spread=3), blobs(36, n_columns=3, spread=3, seed=1)
    pairs = np.unique(random.integers(30, size=(25, 2)), axis=0)  # many to many
    gammas, mu = np.array([0.5, 0.7]), 0.4
    model = RSPKCCA(
        RBF(gamma=0.02),
        source_kernel=RBF(gamma=0.03),
        ridge=1,
        pair_weight=tuple(gammas),
        graph_weight=tuple(1 - gammas),
        mu=mu,
        label_weight=label_weight,
        fit_intercept=False,
    ).fit(X2, y2, X_source=X1, y_source=y1, pairs=pairs)

    A = np.zeros((45, 36))
    A[*pairs.T] = 1
    K, V, C = [], [], []
    for X, y, width, gamma, counts in zip(
        (X1, X2), (y1, y2), (0.03, 0.02), gammas, (A.sum(1), A.sum(0)), strict=True
    ):
        K.append(center(RBF(gamma=width).fit(X)(X)))
        values, vectors = np.linalg.eigh(K[-1])
        graph = NeighborGraph().fit(vectors * np.sqrt(values.clip(0))).affinity_.toarray()
        L = laplacian(graph, normed=True)
        V.append(np.diag(gamma * counts + label_weight * (y >= 0)) + (1 - gamma) * L)
        C.append((y >= 0)[:, None] * (np.eye(3)[y] - 1 / 3))
    system = np.block([[V[0] @ K[0], -mu * A @ K[1]], [-mu * A.T @ K[0], V[1] @ K[1]]])
    alpha, beta = np.split(np.linalg.solve(system + np.eye(81), np.vstack(C)), [45])
    assert_allclose(scale(model.transform(X1, "source")), scale(K[0] @ alpha), atol=1e-6)
    assert_allclose(scale(model.transform(X2)), scale(K[1] @ beta), atol=1e-6)


def test_pairs_carry_labels_to_other_columns_in_any_order():
    top, bottom, y, pairs = halves()
    y_source = np.where(np.arange(500) < 200, -1, y)  # no paired row has a label
    model = RSPKCCA().fit(bottom, X_source=top, y_source=y_source, pairs=pairs)
    assert np.mean(model.transduction_ == y) > 0.8

    first, second = (np.random.default_rng(seed).permutation(500) for seed in (1, 2))
    moved = np.column_stack([np.argsort(first)[:200], np.argsort(second)[:200]])
    other = RSPKCCA().fit(
        bottom[second], X_source=top[first], y_source=y_source[first], pairs=moved
    )
    assert np.mean(other.predict(bottom) == model.transduction_) > 0.98
    shared = model.transform(top, "source")[200:], model.transform(bottom)[200:]
    assert np.corrcoef(shared[0].ravel(), shared[1].ravel())[0, 1] > 0.7  # never seen as pairs


def test_classes_pair_rows_when_no_pairs_are_known():
    top, bottom, y, _ = halves()
    partial = hide_labels(y, per_class=3)
    model = RSPKCCA().fit(bottom, partial, X_source=top, y_source=y)
    alone = SVC(C=10).fit(bottom[partial >= 0], y[partial >= 0])
    assert model.score(bottom, y) > alone.score(bottom, y)
    pairs = class_pairs(y, partial)
    assert_array_equal(y[pairs[:, 0]], partial[pairs[:, 1]])
    assert set(pairs[:, 0]) == set(range(500))


def test_adapts_to_moved_moons_without_pairs_or_target_labels():
    (X_source, y_source), (X, y) = make_two_moons(300), make_two_moons(300, random_state=1)
    X = rotated(X, 30) + 1.5
    model = RSPKCCA().fit(X, X_source=X_source, y_source=y_source)
    assert model.is_shifted_
    assert model.score(X, y) > 0.95
    assert SVC().fit(X_source, y_source).score(X, y) < 0.8


def test_another_mix_of_classes_is_not_taken_for_a_shift():
    (X_source, y_source, _), (X, y, _) = blobs(150, spread=1.5), blobs(300, spread=1.5, seed=1)
    kept = (y == 0) | (np.arange(300) < 15)
    model = RSPKCCA().fit(X[kept], X_source=X_source, y_source=y_source)
    assert not model.is_shifted_
    assert model.score(X[kept], y[kept]) > 0.98


def test_equally_many_unrelated_columns_are_not_shared():
    X, y, partial = blobs(150, spread=1.5)
    model = RSPKCCA().fit(np.roll(X, 1, axis=1), partial, X_source=X, y_source=y)
    assert model.borrowed_weight_ == 0
    assert np.mean(model.transduction_ == y) > 0.98


def test_a_class_of_one_domain_only():
    X, y, partial = blobs()
    y_source = np.where(y == 2, None, np.array(["a", "b", "c"])[y])
    labels = np.array([None, "b", "c", None])[partial]
    model = RSPKCCA().fit(X + 0.1, labels, X_source=X, y_source=y_source)
    assert model.transduction_.tolist() == ["abc"[code] for code in y]


@pytest.mark.parametrize("classifier", [sk.MSSKSC(), LogisticRegression(), SVC()])
def test_the_final_classifier_is_replaceable(classifier):
    (X, y, partial), pairs = blobs(spread=1.5), [(row, row) for row in range(30)]
    names = np.array(["a", "b", "c", None])
    model = RSPKCCA(classifier=classifier)
    model.fit(np.log(X[:, :3]), X_source=X, y_source=names[partial], pairs=pairs)
    assert type(model.classifier_) is type(classifier)
    assert model.score(np.log(X[:, :3]), names[y]) > 0.95
    assert hasattr(model, "predict_proba") == hasattr(classifier, "predict_proba")


def test_a_saved_model_transforms_the_source(tmp_path):
    X, y, partial = blobs()
    model = RSPKCCA(classifier=sk.MSSKSC()).fit(X[:, :3], partial, X_source=X, y_source=y)
    sk.save(model, tmp_path / "model.skm")
    loaded = sk.load(tmp_path / "model.skm")
    assert_array_equal(loaded.transform(X, "source"), model.transform(X, "source"))
    assert_array_equal(loaded.predict_proba(X[:, :3]), model.label_distributions_)
    with pytest.raises(ValueError, match="expecting 4 features"):
        loaded.transform(X[:, :3], "source")


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"pairs": None}, "Nothing links"),
        ({}, {"pairs": [(0, 90)]}, r"\[0, 90\] is out of range"),
        ({}, {"pairs": [(-1, 0)]}, "out of range"),
        ({}, {"pairs": [0, 1]}, r"shape \(p, 2\)"),
        ({}, {"y_source": [0, 1]}, "y_source has 2 entries"),
        ({}, {"y_source": [None] * 90, "y": [0, 1] * 45}, "y_source has no labeled row"),
        ({"mu": 0.5}, {}, "Lower mu"),
        ({"ridge": (1, 0)}, {}, "ridge must be positive"),
        ({"shared_columns": True}, {}, "equally many columns"),
        ({"shared_columns": False}, {"X": blobs()[0], "pairs": None}, "give pairs"),
    ],
)
def test_bad_input_is_explained(parameters, arguments, message):
    X, y, _ = blobs()
    usual = {"X": X[:, :2], "X_source": X, "y_source": y, "pairs": [(0, 0), (1, 1)]}
    with pytest.raises(ValueError, match=message):
        RSPKCCA(**parameters).fit(**usual | arguments)


def test_the_same_columns_in_another_order_are_refused():
    X, y, _ = blobs(n_columns=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="different orders"):
        RSPKCCA().fit(frame[["b", "a"]], X_source=frame, y_source=y)


def test_two_marks_of_unlabeled_rows_do_not_make_a_class():
    X, _, partial = blobs()
    gaps = np.where(partial < 0, np.nan, partial)
    with pytest.raises(ValueError, match="unlabeled=-1"):
        RSPKCCA().fit(X, gaps, X_source=X, y_source=partial)
    model = RSPKCCA(unlabeled=-1).fit(X, gaps, X_source=X, y_source=partial)
    assert model.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("classifier", [ExtraTreesClassifier(3), sk.MSSKSC(unlabeled=None)])
def test_any_final_classifier_repeats_and_knows_only_the_classes(classifier):
    X, _, partial = blobs(spread=4)
    models = (RSPKCCA(classifier=classifier).fit(X, X_source=X, y_source=partial) for _ in range(2))
    first, second = (model.label_distributions_ for model in models)
    assert first.shape == (len(X), 3)
    assert_allclose(first, second)


@pytest.mark.parametrize("outlier", [9999, 4e6])
@pytest.mark.parametrize("row", [5, 305])
def test_one_outlier_does_no_harm(row, outlier):
    random = np.random.default_rng(0)
    y = np.arange(600) % 3
    X = random.normal(size=(600, 4)) + np.outer(7 * y, [1, 0, 0, 0])
    X[300:] = 2 * X[300:] + 9
    X[row, 0] = outlier
    model = RSPKCCA(rank=50).fit(X[300:], X_source=X[:300], y_source=y[:300])
    assert np.mean(model.transduction_ == y[300:]) > 0.95  # 0.98 without it


@pytest.mark.parametrize("is_shared", [True, False])
def test_one_label_a_class_tells_whether_equally_many_columns_are_shared(is_shared):
    random, y = np.random.default_rng(0), np.arange(300) % 6
    centers = 4 * random.normal(size=(2, 6, 8))
    source, X = random.normal(centers[0, y]), random.normal(centers[int(not is_shared), y])
    model = RSPKCCA(rank=60).fit(X, np.r_[y[:6], [-1] * 294], X_source=source, y_source=y)
    assert model.borrowed_weight_ == is_shared
    assert np.mean(model.transduction_ == y) > 0.95
