import numpy as np
import pytest
import scipy.sparse as sp
from contracts import ClassifierContract
from contracts.samples import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import semikernel as sk
from semikernel.datasets import hide_labels, make_two_moons
from semikernel.kernels import RBF, Geodesic, Laplacian, Linear
from semikernel.learners import adapter

X, Y, PARTIAL = blobs(spread=4)
NEW = blobs(spread=4, seed=1)[0]
MEMBERS_DECIDE = "the confidence is that of the wrapped classifiers, which label every group"


class TestKernelClassifier(ClassifierContract):
    exempt = {"test_save_and_load": "a model file does not hold other libraries' estimators"}

    def make(self):
        return sk.KernelClassifier(SVC(C=10))


class TestSelfTraining(ClassifierContract):
    exempt = {"test_far_unlabeled_group_is_not_confident": MEMBERS_DECIDE}
    large = 3000

    def make(self):
        return sk.SelfTraining(sk.LSSVM(rank=100), n_rounds=2)


class TestCommittee(TestSelfTraining):
    def make(self):
        return sk.Committee([sk.KernelCentroid(rank=100), ("knn", sk.KernelKNN())], n_rounds=1)


@pytest.mark.parametrize(
    ("estimator", "kernel", "peer", "given"),
    [
        (SVC(), RBF(gamma=0.01), SVC(gamma=0.01), "gram"),
        (RidgeClassifier(), Linear(), RidgeClassifier(), "features"),
        (KNeighborsClassifier(metric="precomputed"), RBF(), KNeighborsClassifier(), "distances"),
        (KNeighborsClassifier(), RBF(), KNeighborsClassifier(), "features"),
    ],
)
def test_kernel_classifier_equals_the_plain_estimator(estimator, kernel, peer, given):
    model = sk.KernelClassifier(estimator, kernel).fit(X, PARTIAL)
    peer.fit(X[PARTIAL >= 0], PARTIAL[PARTIAL >= 0])
    method = "decision_function" if hasattr(peer, "decision_function") else "predict_proba"
    assert model.input_ == given
    assert_allclose(getattr(model, method)(NEW), getattr(peer, method)(NEW), atol=1e-6)


def test_kernel_learns_from_unlabeled_rows_also_inside_wrappers():
    X, y = make_two_moons()
    model = sk.KernelClassifier(LogisticRegression(), Geodesic())
    for estimator in (model, sk.SelfTraining(make_pipeline(model), n_rounds=0)):
        assert estimator.fit(X, hide_labels(y)).score(X, y) == 1


def test_class_weights_go_by_label():
    weighted = SVC(class_weight={"a": 1e-3, "b": 1})
    model = sk.KernelClassifier(weighted).fit(X, np.array(["a", "b", None])[Y])
    assert set(model.predict(NEW)) == {"b"}


@pytest.mark.parametrize("wrapper", [sk.KernelClassifier, sk.SelfTraining])
def test_saving_another_librarys_estimator_is_refused(wrapper, tmp_path):
    with pytest.raises(TypeError, match=r"Cannot save SVC.*skops"):
        sk.save(wrapper(SVC()).fit(X, PARTIAL), tmp_path / "model.skm")
    assert not any(tmp_path.iterdir())


def test_first_round_takes_the_most_confident_rows_of_each_class():
    model = sk.SelfTraining(GaussianNB(), n_rounds=1, share=0.2).fit(X, PARTIAL)
    first = GaussianNB().fit(X[PARTIAL >= 0], PARTIAL[PARTIAL >= 0]).predict_proba(X)
    for label, confidence in enumerate(np.where(PARTIAL < 0, first.T, 0)):
        added = (model.labeled_iter_ == 1) & (model.pseudo_labels_ == label)
        count = int(np.ceil(0.2 * np.sum(first[PARTIAL < 0].argmax(axis=1) == label)))
        assert set(np.flatnonzero(added)) == set(confidence.argsort()[-count:])
    assert_array_equal(model.labeled_iter_ == 0, PARTIAL >= 0)


def test_self_training_follows_the_moons():
    X, y = make_two_moons(200)
    model = sk.SelfTraining(sk.KernelKNN(n_neighbors=1), n_rounds=60)
    model.fit(X, hide_labels(y))
    assert model.score(X, y) > sk.KernelKNN().fit(X, hide_labels(y)).score(X, y) + 0.05
    assert_array_equal(np.unique(model.labeled_iter_), np.arange(-1, model.n_iter_ + 1))


def test_texts_reach_a_pipeline_untouched():
    texts = ["apple", "car", "apple pear", "car bus", "pear", "bus"]
    model = sk.SelfTraining(make_pipeline(CountVectorizer(), MultinomialNB()), share=1)
    model.fit(texts, ["fruit", "road", None, None, None, None])
    assert model.predict(["pear", "bus"]).tolist() == ["fruit", "road"]


def test_committee_labels_rows_of_agreement_and_votes_by_weight():
    members = [GaussianNB(), KNeighborsClassifier(1)]
    model = sk.Committee(members, weights=[3, 1], n_rounds=1, share=0.5).fit(X, PARTIAL)
    first, second = (m.fit(X[PARTIAL >= 0], PARTIAL[PARTIAL >= 0]).predict(X) for m in members)
    assert (first != second).any()
    assert (first == second)[model.labeled_iter_ == 1].all()
    first, second = (member.predict_proba(NEW) for member in model.estimators_)
    assert_allclose(model.predict_proba(NEW), 0.75 * first + 0.25 * second)


def test_committee_weights_must_match():
    with pytest.raises(ValueError, match="1 estimators and weights"):
        sk.Committee([GaussianNB()], weights=[1, 2]).fit(X, PARTIAL)


@pytest.mark.parametrize(("kernel", "given"), [(RBF(), "rows"), (Laplacian(), "features")])
def test_many_labels_need_no_gram_matrix(kernel, given):
    X, y, _ = blobs(4100)
    model = sk.KernelClassifier(SVC(), kernel, rank=20).fit(X, y)
    assert model.input_ == given
    assert model.score(X, y) == 1


def test_named_members_can_be_tuned_and_swapped():
    X, _, partial = blobs()
    members = [("first", sk.LSSVM()), ("second", GaussianNB()), sk.LSSVM()]
    committee = sk.Committee(members, n_rounds=1)
    committee.set_params(first__ridge=3, second=sk.LSSVM(), second__ridge=5)
    assert committee.get_params()["first__ridge"] == 3
    assert [member.ridge for member in committee.fit(X, partial).estimators_] == [3, 5, None]


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("gram_rows", [0, 4000], ids=["rows", "gram"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_an_svc_predicts_as_libsvm_does(n_classes, gram_rows, form, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_GRAM_ROWS", gram_rows)
    random = np.random.default_rng(0)
    X, y = form(random.normal(size=(400, 3))), random.choice([*"gfedcba"][:n_classes], 100)
    model = sk.KernelClassifier(SVC(), RBF(gamma=2)).fit(X[:100], y)
    assert np.array_equal(model.predict(X), SVC(gamma=2).fit(X[:100], y).predict(X))
