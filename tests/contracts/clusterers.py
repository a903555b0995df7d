"""What holds for every clusterer."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from contracts.base import Contract, has_parameter
from contracts.samples import blobs, digits


class ClustererContract(Contract):
    #: Least adjusted Rand index on the digits.
    digits_agreement = 0.4

    def fit(self, X, y, **parameters):
        return super().fit(X, y, **{"n_clusters": 3, **parameters})

    def output(self, model, X):
        return model.predict(X)

    def meaning(self, model, X):
        clusters = model.predict(X)
        return (clusters[:, None] == clusters).astype(float)

    def test_raw_digits_at_two_scales(self):
        X, y, partial = digits()
        raw, scaled = (self.fit(scale * X, partial, n_clusters=10).labels_ for scale in (1, 1000))
        assert adjusted_rand_score(y, raw) >= self.digits_agreement
        assert adjusted_rand_score(raw, scaled) >= 0.97

    def test_three_blobs_in_many_columns(self):
        X, y, partial = blobs(200, n_columns=2000, spread=4)
        assert adjusted_rand_score(y, self.fit(X, partial).labels_) == 1

    def test_training_rows_get_their_fitted_values(self):
        X, _, partial = blobs(spread=3)
        model = self.fit(X, partial)
        assert_array_equal(model.predict(X), model.labels_)

    def test_two_distinct_rows_and_four_clusters(self):
        X, _, partial = blobs(40, 2, spread=0)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            with pytest.raises((ValueError, UserWarning), match=r"(?i)(2|two)\b.*distinct"):
                self.fit(X, partial, n_clusters=4)

    @has_parameter("approximation")
    def test_approximation_agrees_with_exact(self):
        X, _, partial = blobs(300, spread=1.5)
        exact = self.meaning(self.fit(X, partial, approximation="exact"), X)
        approximate = self.meaning(self.fit(X, partial, approximation="nystrom", rank=100), X)
        assert np.mean(exact == approximate) >= 0.98
