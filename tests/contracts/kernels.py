"""What holds for every kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from contracts.base import Contract, has_method
from contracts.samples import blobs
from semikernel.core.blocks import MAX_BLOCK_ROWS
from semikernel.core.rows import dense, take

X = blobs(60, spread=2)[0]
NEW = blobs(15, spread=2, seed=1)[0]


def assert_positive_semidefinite(gram):
    values = np.linalg.eigvalsh(gram)
    assert values[0] >= -1e-9 * values[-1]


class KernelContract(Contract):
    def naive(self, kernel, X):
        """The Gram matrix of the rows that `kernel` was fitted on, straight from the formula."""
        raise NotImplementedError

    def fit(self, X, y=None, **parameters):
        kernel = super().fit(X, y, **parameters)
        self.reference = X[:5]
        return kernel

    def output(self, kernel, X):
        return kernel(X, self.reference)

    def meaning(self, kernel, X):
        gram = kernel(X)
        return gram / np.abs(gram).max()  # a common factor changes no learner's answer

    @pytest.fixture
    def kernel(self):
        return self.fit(X)

    def test_equals_its_naive_formula(self, kernel):
        self.assert_close(kernel(X), self.naive(kernel, X))

    def test_symmetric_and_positive_semidefinite(self, kernel):
        gram = kernel(np.vstack([X, NEW]))
        assert_allclose(gram, gram.T, atol=1e-9 * gram.max())
        assert_positive_semidefinite(gram)
        assert not kernel.is_nonnegative or gram.min() >= 0

    def test_float32_rows_far_from_the_origin(self):
        rows = np.random.default_rng(0).uniform(500, 501, (60, 4)).astype(np.float32)
        assert_positive_semidefinite(self.fit(rows)(rows))

    def test_diag_agrees(self, kernel):
        rows = np.vstack([X, NEW])
        self.assert_close(kernel.diag(rows), kernel(rows).diagonal())

    def test_blocks_agree_with_the_whole(self, kernel):
        whole, A, B = kernel(NEW, X), kernel.embed(NEW), kernel.embed(X)
        self.assert_close(kernel.block(take(A, slice(2, 9)), take(B, slice(4))), whole[2:9, :4])
        single = kernel.block(A, B, np.float32)
        assert single.dtype == np.float32
        assert_allclose(single, whole, atol=1e-4 * np.abs(whole).max())
        many = np.arange(MAX_BLOCK_ROWS + 5) % len(NEW)
        self.assert_close(kernel.dot(NEW[many], B, X), (whole @ X)[many])

    def test_training_rows_get_their_fitted_values(self):
        kernel = self.make()
        fitted = kernel.fit_embed(X)
        self.assert_close(kernel(X[::-1].copy(), X)[::-1], kernel.block(fitted, fitted))

    @has_method("transform")
    def test_features_reproduce_the_kernel(self, kernel):
        self.assert_close(dense(kernel.transform(NEW) @ kernel.transform(X).T), kernel(NEW, X))

    def test_frozen_kernel_survives_a_grid_search(self, kernel):
        y = np.arange(len(X)) % 3
        search = GridSearchCV(SVC(kernel=kernel.freeze()), {"C": [1]}, cv=2, error_score="raise")
        expected = SVC(kernel="precomputed").fit(kernel(X), y).predict(kernel(NEW, X))
        kernel.fit(NEW)
        assert_array_equal(clone(search).fit(X, y).predict(NEW), expected)
