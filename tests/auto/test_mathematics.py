from unittest.mock import MagicMock

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.metrics.pairwise import rbf_kernel

from semikernel.auto.calibration.priors import sinkhorn_offsets
from semikernel.auto.index.views import principal_axes
from semikernel.auto.interpolation import SmoothTrend
from semikernel.auto.members import gaussian_process
from semikernel.auto.metric_learning import learn_metric
from semikernel.kernels import Precomputed

X = np.random.default_rng(0).normal(size=(25, 3))
GRAM, TARGETS = rbf_kernel(X), np.sin(X[:, :1])


def process(gram):
    kernel, labels = Precomputed(gram), MagicMock()
    labels.evidence_subset.return_value = np.arange(25), TARGETS
    labels.__len__.return_value = 25
    return gaussian_process.GaussianProcess(
        kernel, kernel.fit_embed(np.arange(25)[:, None]), labels
    )


def test_leave_one_out_equals_refitting(monkeypatch):
    monkeypatch.setattr(gaussian_process, "NOISES", np.array([0.1]))
    for row, held_out in enumerate(process(GRAM).fit(X).held_out):
        rest = np.arange(25) != row
        weights = np.linalg.solve(GRAM[rest][:, rest] + 0.1 * np.eye(24), TARGETS[rest])
        assert_allclose(held_out, GRAM[row, rest] @ weights)


def test_evidence_is_the_normal_density_at_its_best_amplitude():
    def density(gram):
        logs = []
        for noise in gaussian_process.NOISES:
            covariance = gram + noise * np.eye(25)
            amplitude = TARGETS[:, 0] @ np.linalg.solve(covariance, TARGETS[:, 0]) / 25
            logs.append(multivariate_normal(cov=amplitude * covariance).logpdf(TARGETS[:, 0]))
        return logsumexp(logs)

    grams = GRAM, rbf_kernel(X, gamma=5)
    wide, narrow = (process(gram).log_evidence for gram in grams)
    assert_allclose(wide - narrow, density(grams[0]) - density(grams[1]))


def test_gradient_products_equal_finite_differences():
    trend = SmoothTrend().fit(X, np.sin(X[:, :2]))
    slopes = np.array([(trend(X + d) - trend(X - d)).ravel() / 2e-5 for d in 1e-5 * np.eye(3)])
    assert_allclose(4 * trend.gradient_products(X), slopes @ slopes.T, rtol=1e-5)


def test_firm_offsets_give_the_shares():
    shares = np.array([0.6, 0.3, 0.1])
    offsets = sinkhorn_offsets(X, shares, shrinkage=1)
    assert_allclose(softmax(X + offsets, axis=1).mean(axis=0), shares, atol=1e-6)


def test_principal_axes_of_wide_rows_span_the_singular_vectors():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(200, 60)) * 0.8 ** np.arange(60) + 5).astype(np.float32)
    axes = principal_axes(rows, 4)
    truth = np.linalg.svd(rows - rows.mean(axis=0))[2][:4]
    assert_allclose(abs(truth @ axes) / np.linalg.norm(axes, axis=0), np.eye(4), atol=1e-3)
    assert_allclose((rows @ axes).var(axis=0).sum(), 1, rtol=1e-3)


def test_learned_metric_stretches_the_column_that_parts_the_classes():
    rows = np.random.default_rng(0).normal(size=(500, 6)).astype(np.float32)
    stretch = np.linalg.norm(learn_metric(rows, np.eye(2)[1 * (rows[:, 3] > 0)]), axis=1)
    assert stretch[3] > 2 * np.delete(stretch, 3).max()
