"""Any kernel with any learner."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from contracts.samples import blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import SVC

import semikernel as sk
from semikernel import kernels

X, Y, PARTIAL = blobs(60)
KERNELS = [
    kernels.Linear(),
    kernels.Polynomial(),
    kernels.Laplacian(),
    kernels.ChiSquared(),
    kernels.Geodesic(),
    kernels.Spectral() + kernels.RBF(),
    kernels.BaggedCluster(kernels.Neighborhood(), n_runs=2),
]
LEARNERS = {
    "centroid": sk.KernelCentroid,
    "knn": sk.KernelKNN,
    "lssvm": sk.LSSVM,
    "kmeans": lambda kernel: sk.KernelKMeans(kernel, 3),
    "gram": lambda kernel: sk.KernelClassifier(SVC(C=100), kernel),
    "features": lambda kernel: sk.KernelClassifier(RidgeClassifier(), kernel),
}


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("learner", LEARNERS)
def test_frames_are_classified_and_their_columns_checked(learner, kernel):
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(60)[::-1])
    model = LEARNERS[learner](kernel).fit(frame, PARTIAL)
    assert adjusted_rand_score(Y, model.predict(pl.from_pandas(frame))) == 1
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("bacd")])


@pytest.mark.parametrize(
    "model",
    [
        sk.LSSVM(kernels.Laplacian()),
        sk.LSSVM(kernels.Laplacian(), approximation="reduced"),
        sk.KernelKNN(kernels.Laplacian()),
        sk.KernelCentroid(kernels.Neighborhood(kernels.Linear())),
    ],
)
def test_changing_the_rows_after_the_fit_leaves_the_model_alone(model):
    X, y, _ = blobs()
    model.fit(fitted := X.copy(), y)
    fitted[:] = 0
    assert model.score(X, y) == 1
