import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from semikernel.kernels import center, distance_to_kernel, kernel_to_distance, normalize

X, Z = np.split(np.random.default_rng(0).normal(3, 1, (12, 3)), [8])
LENGTHS = np.square(Z).sum(axis=1), np.square(X).sum(axis=1)
MEAN = X.mean(axis=0)


def test_center_subtracts_the_training_mean():
    assert_allclose(center(X @ X.T), (X - MEAN) @ (X - MEAN).T)
    assert_allclose(center(Z @ X.T, X @ X.T), (Z - MEAN) @ (X - MEAN).T)


def test_normalize_gives_cosines():
    assert_allclose(normalize(X @ X.T), 1 - cdist(X, X, "cosine"))
    assert_allclose(normalize(Z @ X.T, *LENGTHS), 1 - cdist(Z, X, "cosine"))
    assert normalize([[0, 0], [0, 4]]).tolist() == [[0, 0], [0, 1]]


def test_kernel_to_distance_and_back():
    assert_allclose(kernel_to_distance(X @ X.T), cdist(X, X))
    assert_allclose(kernel_to_distance(Z @ X.T, *LENGTHS), cdist(Z, X))
    assert_allclose(distance_to_kernel(cdist(X, X)), center(X @ X.T))
    assert_allclose(distance_to_kernel(cdist(Z, X), cdist(X, X)), (Z - MEAN) @ (X - MEAN).T)


@pytest.mark.parametrize("convert", [center, normalize, kernel_to_distance, distance_to_kernel])
def test_input_is_kept_and_must_be_square(convert):
    gram = X @ X.T
    convert(gram)
    assert_allclose(gram, X @ X.T)
    with pytest.raises(ValueError, match="square"):
        convert(Z @ X.T)
