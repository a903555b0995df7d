"""A kernel that learns from labels gets them from every model."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import semikernel as sk
from semikernel.features import Nystrom
from semikernel.kernels import RBF, Weighted

X = np.random.default_rng(0).normal(size=(500, 20))
Y = (np.abs(X[:, 3]) > 0.67).astype(int)
PARTIAL = np.where(np.arange(500) < 80, Y, -1)
MODELS = {
    "LSSVM": lambda kernel: sk.LSSVM(kernel).fit(X, PARTIAL),
    "SVC": lambda kernel: sk.KernelClassifier(SVC(), kernel).fit(X, PARTIAL),
    "MSSKSC": lambda kernel: sk.MSSKSC(kernel, gamma1=0.5).fit(X, PARTIAL),
    "stream": lambda kernel: sk.IncrementalMSSKSC(kernel).fit(X[:80], Y[:80]),
    "RSPKCCA": lambda kernel: sk.RSPKCCA(kernel, source_kernel=kernel, rank=60).fit(
        X[80:], X_source=X[:80], y_source=Y[:80]
    ),
    "Nystrom": lambda kernel: make_pipeline(Nystrom(kernel), LogisticRegression()).fit(
        X[:80], Y[:80]
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_weighted_beats_rbf_among_noise_columns(name):
    taught, plain = (MODELS[name](kernel).score(X[80:], Y[80:]) for kernel in (Weighted(), RBF()))
    assert taught > max(plain + 0.15, 0.85)


def test_k_means_that_starts_from_labels_teaches_its_kernel():
    model = sk.KernelKMeans(Weighted(), 2, init="labels").fit(X, PARTIAL)
    assert model.kernel_.weights_.argmax() == 3
