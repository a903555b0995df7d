"""What holds for every estimator."""

import random
import tracemalloc
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import semikernel as sk
from contracts.samples import blobs, wide_sparse
from semikernel.core.rows import dense
from semikernel.kernels import Linear

seeds = st.integers(0, 2**16)
seeded = settings(
    max_examples=4,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.differing_executors, HealthCheck.too_slow],
)


def only_if(condition):
    """Mark a test that has a meaning only where `condition(contract)` holds."""

    def mark(test):
        test.condition = condition
        return test

    return mark


def has_method(name):
    return only_if(lambda contract: hasattr(contract.make(), name))


def has_parameter(name):
    return only_if(lambda contract: name in contract.make().get_params(deep=False))


takes_sparse = only_if(lambda contract: get_tags(contract.make()).input_tags.sparse)


@contextmanager
def allocating_under(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


class Contract:
    #: Test name → why it cannot hold for this estimator.
    exempt = {}
    #: Name of a scikit-learn check → why it cannot apply.
    inapplicable_checks = {}
    #: Whether the method divides by degrees, and so needs a non-negative kernel.
    needs_degrees = False
    #: Rounding allowed between two routes to the same numbers.
    tolerance = 1e-6
    #: Rows at which an n×n matrix is no longer allowed.
    large = 8000

    def make(self):
        """A new, unfitted estimator."""
        raise NotImplementedError

    def fit(self, X, y, **parameters):
        """A fitted estimator; `y` is partly labeled, and unsupervised estimators ignore it."""
        return self.make().set_params(**parameters).fit(X, y)

    def output(self, model, X):
        """The numbers that a model gives, one row for each row of X."""
        raise NotImplementedError

    def meaning(self, model, X):
        """What two fits must share, even if their numbers may be rotated or renamed."""
        raise NotImplementedError

    def assert_close(self, actual, expected):
        assert_allclose(actual, expected, rtol=self.tolerance, atol=self.tolerance)

    def __init_subclass__(cls):
        for name, reason in cls.exempt.items():
            assert hasattr(cls, name), f"there is no test {name}"
            assert reason, f"give the reason why {name} cannot hold"

    @pytest.fixture(autouse=True)
    def _skip_if_inapplicable(self, request):
        if reason := self.exempt.get(request.node.originalname):
            pytest.skip(reason)
        if not getattr(request.function, "condition", bool)(self):
            pytest.skip("the estimator lacks this feature")

    def test_scikit_learn_checks(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = check_estimator(
                self.make(), expected_failed_checks=self.inapplicable_checks, on_fail=None
            )
        failed = [r for r in results if r["status"] == "failed"]
        assert not failed, "\n".join(f"{r['check_name']}: {r['exception']!r}" for r in failed)

    def test_save_and_load(self, tmp_path):
        X, _, partial = blobs()
        model, path, new = self.fit(X, partial), tmp_path / "model.skm", blobs(seed=1)[0]
        sk.save(model, path)
        sk.save(sk.load(path), path)
        assert_array_equal(self.output(sk.load(path), new), self.output(model, new))

    def test_answer_does_not_depend_on_other_rows(self):
        X, _, partial = blobs(spread=2)
        model = self.fit(X, partial)
        queries = np.vstack([X[:3], blobs(30, spread=3, seed=1)[0]])
        alone = [self.output(model, row[None])[0] for row in queries[:8]]
        self.assert_close(alone, self.output(model, queries)[:8])

    def test_same_seed_same_result(self):
        X, _, partial = blobs()
        first, *others = (self.output(self.fit(X, partial), X + 1) for _ in range(3))
        for other in others:
            assert_array_equal(other, first)

    def test_large_data_is_repeatable_without_a_square_matrix(self):
        X, _, partial = blobs(self.large)
        with allocating_under(4 * self.large**2):
            first = self.output(self.fit(X, partial), X[:500] + 1)
        assert_array_equal(self.output(self.fit(X, partial), X[:500] + 1), first)

    def test_strict_floating_point_and_global_state(self):
        X, _, partial = blobs(spread=0.05)
        states = lambda: (np.geterr(), random.getstate(), repr(np.random.get_state()))  # noqa: E731, NPY002
        with np.errstate(all="raise"):
            before = states()
            self.output(self.fit(X, partial), X)
            assert states() == before

    def test_many_identical_rows(self):
        X, _, partial = blobs(120, spread=0)
        model = self.fit(X, partial)
        output = self.output(model, X)
        assert np.isfinite(output).all()
        assert np.isfinite(self.output(model, X + 0.5)).all()
        self.assert_close(output[3:], output[:-3])
        assert not np.allclose(output[0], output[1])

    def test_far_query_is_finite(self):
        X, _, partial = blobs()
        assert np.isfinite(self.output(self.fit(X / X.max(), partial), X[:3] * 0 + 100)).all()

    @takes_sparse
    def test_sparse_equals_dense(self):
        X, _, partial = blobs()
        X[X < 10] = 0
        expected = self.meaning(self.fit(X, partial), X)
        model = self.fit(sp.csr_matrix(X), partial)
        self.assert_close(self.meaning(model, sp.csr_matrix(X)), expected)
        self.assert_close(self.meaning(model, X), expected)

    @takes_sparse
    def test_wide_sparse_is_never_made_dense(self):
        X, _, partial = wide_sparse()
        with allocating_under(4 * X.shape[0] * X.shape[1]):
            assert np.isfinite(self.output(self.fit(X, partial), X[:20])).all()

    @has_parameter("approximation")
    def test_exact_on_too_many_rows_is_refused(self):
        X, y, _ = blobs(700_000)
        y[::2] = -1
        with allocating_under(10 * X.nbytes), pytest.raises(ValueError, match="approximation="):
            self.fit(X, y, approximation="exact")

    @only_if(lambda contract: contract.needs_degrees)
    def test_negative_kernel_is_named(self):
        X, _, partial = blobs()
        with pytest.raises(ValueError, match="Linear"):
            self.fit(X - X.mean(axis=0), partial, kernel=Linear())

    @seeded
    @given(seeds, st.sampled_from(["float64", "float32", "int64"]), st.sampled_from("CF"))
    def test_read_only_inputs_work(self, seed, dtype, order):
        X, _, partial = blobs(seed=seed)
        X = (10 * X).astype(dtype, order=order)
        kept = X.copy(), partial.copy()
        X.flags.writeable = partial.flags.writeable = False
        assert np.isfinite(self.output(self.fit(X, partial), X)).all()
        X, partial = X.copy(), partial.copy()  # some libraries copy only what is read-only
        self.output(self.fit(X, partial), X)
        assert_array_equal(X, kept[0])
        assert_array_equal(partial, kept[1])

    @seeded
    @given(seeds)
    def test_row_order_changes_nothing(self, seed):
        X, _, partial = blobs(seed=seed)
        order = np.random.default_rng(seed).permutation(len(X))
        shuffled = self.fit(X[order], partial[order])
        self.assert_close(self.meaning(shuffled, X), self.meaning(self.fit(X, partial), X))

    @seeded
    @given(seeds, st.sampled_from([1e7, -1e3]))
    def test_shifting_changes_nothing(self, seed, shift):
        X, _, partial = blobs(seed=seed)
        shifted = self.meaning(self.fit(X + shift, partial), X + shift)
        self.assert_close(shifted, self.meaning(self.fit(X, partial), X))

    @seeded
    @given(seeds, st.sampled_from([1e-6, 1e3, 1e8]))
    def test_scaling_changes_nothing(self, seed, scale):
        X, _, partial = blobs(seed=seed)
        scaled = self.meaning(self.fit(X * scale, partial), X * scale)
        self.assert_close(scaled, self.meaning(self.fit(X, partial), X))


class TransformerContract(Contract):
    def output(self, model, X):
        return dense(model.transform(X))

    def meaning(self, model, X):
        features = self.output(model, X)
        return features @ features.T

    def test_training_rows_get_their_fitted_values(self):
        X, _, partial = blobs()
        model = self.make()
        self.assert_close(dense(model.fit_transform(X, partial)), self.output(model, X))
