"""Multi-class semi-supervised kernel spectral clustering, as a classifier."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np

from semikernel.core.calibration import fit_temperature, probabilities
from semikernel.core.deferred import Deferred
from semikernel.core.estimators import Classifier
from semikernel.core.labels import UNLABELED, sign_codes
from semikernel.core.ridge import leave_one_out
from semikernel.core.rows import sample_indices, sample_rows, take
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import Approximation
from semikernel.kernels import Kernel
from semikernel.spectral.base import SemiSupervisedSpectralModel
from semikernel.spectral.solvers import DecisionFunction, SpectralSolver
from semikernel.spectral.tuning import TuningPool, tune

#: Labeled rows on which probabilities are calibrated.
_CALIBRATION_ROWS = 300
#: A row's best and worst score differ by 2 if they equal its codes, and by far more at a pole.
_MAX_SPREAD = 3


class MSSKSC(Classifier, SemiSupervisedSpectralModel, tag="spectral.MSSKSC"):
    """Scores that fit the labels and follow the clusters of all rows.

    For each class, e = Φw + b is the stationary point of

        ½wᵀw − (γ₁/2)·Σ e(x)²/d(x) + (γ₂/2)·Σ (e(x) − c(x))²

    The first sum is over all rows, with d the degree under the kernel. The second is over labeled
    rows, with c = ±1. X may be an array, a memory map, a sparse matrix, a data frame, or a Dask
    array or frame; answers for Dask rows are lazy Dask arrays.

    Parameters
    ----------
    kernel
        A non-negative kernel; `RBF()` by default. An unset `gamma` is chosen from the data.
    gamma1
        Weight of the unlabeled rows, from 0 (the LS-SVM) to 0.999; None chooses it.
    gamma2
        Weight of the labels; None chooses it.
    fit_intercept
        Whether b is free, as in the paper, or 0. A free b makes the system singular at some γ₁.
    approximation
        "exact", "nystrom", "reduced" or "fourier". "auto" is exact up to 2,000 rows.
    rank
        Number of landmarks or Fourier features.
    landmarks
        "uniform", "kmeans", "renyi", or the rows to use. Selections include each class.
    device
        A torch device, such as "cuda", for the work on blocks of rows. None uses NumPy.
    unlabeled
        The value of `y` that marks an unlabeled row, besides None, NaN and "".

    Attributes
    ----------
    transduction_ : ndarray of shape (n,)
        The class of each training row: its label, or else the prediction. For an array of over
        100,000 rows it is computed on first use, from X, which must not have changed by then.
    kernel_, gamma1_, gamma2_, approximation_
        What was given or chosen.
    basis_ : FeatureMap
    weights_ : ndarray of shape (m, Q)
    bias_ : ndarray of shape (Q,)
        The scores are `basis_.transform(X) @ weights_ + bias_`. An exact model's weights are α.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> MSSKSC().fit(X, ["a", None, None, None, None, "b"]).transduction_.tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    _stored = ("temperature_",)

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        gamma1: float | None = None,
        gamma2: float | None = None,
        fit_intercept: bool = False,
        approximation: Approximation = "auto",
        rank: int = 1000,
        landmarks: str | Rows = "uniform",
        device: Any = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma1 = gamma1
        self.gamma2 = gamma2
        self.fit_intercept = fit_intercept
        self.approximation = approximation
        self.rank = rank
        self.landmarks = landmarks
        self.device = device
        self.unlabeled = unlabeled
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any) -> Self:
        """Learn from all rows of X, and from those labels that `y` has."""
        X, codes = self._start_with_labels(X, y, needs_degrees=self.gamma1 != 0)
        tuning, pool = self._tuning_set(X, codes, len(self.classes_))
        with self._threads(pool):
            kernel, self.gamma1_, self.gamma2_ = tune(tuning, self.gamma1, self.gamma2)
            solver = self._solver(kernel, X, pool, needs_degrees=self.gamma1_ != 0)
            settings = self.gamma1_, self.gamma2_, bool(self.fit_intercept)
            self._keep(solver, solver.fit(X, codes, len(self.classes_), *settings))
            self.temperature_ = self._calibrate(solver, pool, self._checked_spread(pool))
        self._transduction = Deferred(
            partial(_classify, self._decision, self.classes_, X, codes), X
        )
        return self

    @property
    def transduction_(self) -> Array:
        if not hasattr(self, "_transduction"):
            raise AttributeError("Only fit sets transduction_, and no file holds it. Use predict.")
        return self._transduction.result()

    def predict(self, X: Rows) -> Array:
        """The class with the largest score."""
        return _classify(self._decision, self.classes_, self._new_rows(X))

    def decision_function(self, X: Rows) -> Array:
        """The scores e, one column a class; with two classes, those of the second."""
        scores = self._decision.read(self._new_rows(X))
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Rows) -> Array:
        """A softmax of the scores, calibrated by leave-one-out. It is flat far from all labels."""
        return self._decision.read(
            self._new_rows(X), partial(probabilities, temperature=self.temperature_)
        )

    def _checked_spread(self, pool: TuningPool) -> float:
        """The typical gap between a row's best and worst score."""
        spread = np.ptp(self._decision.read(sample_rows(pool.rows, 1000)), axis=1).mean()
        if self.fit_intercept and self.gamma1_ > 0 and spread > _MAX_SPREAD:
            warnings.warn(
                f"gamma1={self.gamma1_:g} is near the singular point that a free intercept brings, "
                "and the scores have blown up. Change gamma1, or leave fit_intercept=False.",
                stacklevel=4,
            )
        return float(spread)

    def _calibrate(self, solver: SpectralSolver, pool: TuningPool, spread: float) -> float:
        """The temperature that explains the labels, each from a fit without it."""
        n_classes = len(self.classes_)
        probes = pool.labeled[sample_indices(len(pool.labeled), _CALIBRATION_ROWS, 0)]
        rows, codes = take(pool.rows, probes), pool.codes[probes]
        leverage = solver.leverage(rows, pool.positions[probes])
        scores = self._decision.read(rows)
        left_out = leave_one_out(scores, sign_codes(codes, n_classes), leverage)
        # By the prior, a typical row's best class is e²·Q times as likely as its worst.
        prior = max(spread, 1e-12) / (2 + np.log(n_classes))
        return fit_temperature(left_out, codes, prior, stray=0)


def _classify(decision: DecisionFunction, classes: Array, X: Rows, *codes: Any) -> Array:
    """The best class of each row, or its own where `codes` gives one."""

    def classify(rows: Rows, given: Any = UNLABELED) -> Array:
        return classes[np.where(given == UNLABELED, decision.best(rows), given)]

    return decision.over_blocks(classify, X, *codes)
