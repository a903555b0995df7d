import numpy as np
import pytest
import torch
from contracts import ClassifierContract
from contracts.samples import blobs
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cosine
from sklearn.datasets import load_digits

import semikernel as sk
from semikernel.neural import CrossDomainClassifier
from semikernel.neural.cross_domain import coupling_loss

X, Y = (part[:600] for part in load_digits(return_X_y=True))
OTHER_VIEW = np.sqrt(X) @ np.random.default_rng(0).normal(size=(64, 30))
PAIRS = np.column_stack([np.arange(300)] * 2)


def small(**parameters):
    quick = {"width": 16, "rank": 64, "epochs": 30, "learning_rate": 0.02}
    return CrossDomainClassifier(**quick | parameters)


class TestCrossDomainClassifier(ClassifierContract):
    digits_accuracy = 0.7
    exempt = {
        "test_scikit_learn_checks": "they call fit(X, y), without a source domain",
        "test_cross_validation_scores_only_labeled_rows": "it gives no source domain",
    }

    def make(self):
        return small(epochs=20)

    def fit(self, X, y, **parameters):
        return self.make().set_params(**parameters).fit(X, y, X_source=X[:, 1:], y_source=y)


def fit_views(y=None, pairs=PAIRS, **parameters):
    return small(**parameters).fit(OTHER_VIEW, y, X_source=X, y_source=Y, pairs=pairs)


def mean_coupling(source, target):
    return np.mean([cosine(*pair) for pair in zip(source, target, strict=True)]) / 2


def test_coupling_loss_equals_its_formula():
    source, target = np.random.default_rng(0).normal(size=(2, 9, 5))
    loss = coupling_loss(torch.tensor(source), torch.tensor(target))
    assert loss == pytest.approx(mean_coupling(source, target))


def test_coupling_draws_paired_rows_together():
    y = np.where(np.arange(600) < 50, Y, -1)
    loose, tight = (fit_views(y, coupling=mu, epochs=15) for mu in (0, 10))
    loose_gap, tight_gap = (
        mean_coupling(m.transform(X[300:], domain="source"), m.transform(OTHER_VIEW[300:]))
        for m in (loose, tight)
    )
    assert tight_gap < loose_gap / 3
    assert tight.score(OTHER_VIEW[300:], Y[300:]) > loose.score(OTHER_VIEW[300:], Y[300:])
    assert list(tight.history_) == ["source", "target", "coupling"]
    assert all(len(losses) == 15 for losses in tight.history_.values())


@pytest.mark.parametrize("block", ["hybrid", "average", "maxout", "conv"])
def test_pairs_carry_labels_to_an_unlabeled_target(block, tmp_path):
    model = fit_views(block=block, depth=2, epochs=15)
    assert np.mean(model.transduction_[300:] == Y[300:]) > 0.8
    assert list(model.history_) == ["source", "coupling"]
    sk.save(model, tmp_path / "model.skm")
    loaded = sk.load(tmp_path / "model.skm")
    assert_array_equal(loaded.predict_proba(OTHER_VIEW), model.label_distributions_)
    assert_array_equal(loaded.transform(X, domain="source"), model.transform(X, domain="source"))


def test_without_pairs_rows_of_one_class_are_paired():
    model = fit_views(np.where(np.arange(600) < 50, Y, -1), pairs=None, epochs=15)
    assert model.history_["coupling"][-1] < model.history_["coupling"][0] / 2
    assert model.score(OTHER_VIEW, Y) > 0.7


def test_equal_columns_need_no_pairs_and_no_target_labels():
    source, y_source, _ = blobs()
    target, y, _ = blobs(seed=1)
    model = small().fit(3 * target + 50, X_source=source, y_source=y_source)
    assert_array_equal(model.transduction_, y)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_repeats():
    first, second = (fit_views(device="cuda") for _ in range(2))
    assert first.score(OTHER_VIEW, Y) > 0.85
    assert_array_equal(first.label_distributions_, second.label_distributions_)
