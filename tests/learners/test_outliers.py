import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import semikernel as sk
from semikernel.kernels import Laplacian


@pytest.mark.parametrize("outlier", [9999, -4e6])
@pytest.mark.parametrize("row", [0, 100], ids=["labeled", "unlabeled"])
@pytest.mark.parametrize(
    "model",
    [sk.MSSKSC(), sk.LSSVM(), sk.LSSVM(Laplacian()), sk.KernelCentroid(), sk.KSC(3)],
    ids=repr,
)
def test_one_outlier_does_no_harm(model, row, outlier):
    y = np.arange(240) % 3
    X = np.random.default_rng(0).normal(size=(240, 4)) + np.outer(7 * y, [1, 0, 0, 0])
    X[row, 0] = outlier
    predicted = model.fit(X, np.where(np.arange(240) < 15, y, -1)).predict(X)
    assert adjusted_rand_score(y, predicted) > 0.9
