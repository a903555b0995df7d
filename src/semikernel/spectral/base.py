"""What KSC and both forms of MSS-KSC share: checks of the input, the solver, and scoring."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from semikernel.core.blocks import map_blocks
from semikernel.core.devices import check_device
from semikernel.core.errors import InputError, check_positive
from semikernel.core.estimators import PartlyLabeled, any_rows
from semikernel.core.labels import UNLABELED
from semikernel.core.rows import check_rows, n_rows
from semikernel.core.sources import as_partitions, is_partitioned, row_source
from semikernel.core.storable import Storable
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Rows, Seed
from semikernel.features.approximation import (
    Approximation,
    make_feature_map,
    resolve_approximation,
)
from semikernel.features.base import FeatureMap, fit_kernel
from semikernel.kernels import RBF, Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.spectral.solvers import (
    DecisionFunction,
    DualSolver,
    Expansion,
    PrimalSolver,
    SpectralSolver,
)
from semikernel.spectral.tuning import TuningPool, TuningSet, draw_pool, is_formula

#: Kernels, landmarks and hyperparameters come from this many rows, or 10 for each landmark.
POOL_ROWS = 10_000

MAX_GAMMA1 = 0.999


class SpectralModel(Storable):
    """A model whose scores are basis(x)·weights_ + bias_."""

    _stored: ClassVar[tuple[str, ...]] = ("approximation_", "basis_", "weights_", "bias_")

    kernel: Kernel | None
    approximation: Approximation
    rank: int
    landmarks: str | Rows
    device: Any
    random_state: Seed

    @property
    def kernel_(self) -> Kernel:
        return self.basis_.kernel_

    def _start(self, X: Rows, *, needs_degrees: bool = True) -> Rows:
        """Check the parameters and X, and choose between the exact and the primal solver."""
        kernel = fresh_kernel(self.kernel, RBF())
        if needs_degrees and not kernel.is_nonnegative:
            raise InputError(
                f"{type(self).__name__} divides by degrees, but {kernel!r} can be negative. "
                "Use a non-negative kernel, such as RBF() or Custom(function, nonnegative=True)."
            )
        if self.device is not None and not isinstance(kernel, RBF):
            raise InputError(f"Only RBF runs on a device, not {kernel!r}. Leave out `device=`.")
        check_device(self.device)
        check_scalar(self.rank, "rank", (int, np.integer), min_val=1)
        X = self._checked(X, kernel, reset=True)
        self.approximation_ = resolve_approximation(self.approximation, n_rows(X))
        return X

    def _checked(self, X: Rows, kernel: Kernel, *, reset: bool) -> Rows:
        if is_partitioned(X):
            if np.ndim(X) != 2:
                raise InputError(f"Expected a 2D array or a data frame; got {np.ndim(X)}D rows.")
            header = pd.DataFrame(columns=X.columns) if hasattr(X, "columns") else X
            validate_data(self, header, reset=reset, skip_check_array=True)
            return as_partitions(X)
        if is_formula(kernel):  # the kernel tests each block for NaN, which saves a pass
            return check_rows(self, X, reset=reset, ensure_all_finite=False)
        if reset:
            validate_data(self, X, skip_check_array=True)
        return any_rows(X)

    def _tuning_set(
        self, X: Rows, codes: Any = None, n_classes: int = 0
    ) -> tuple[TuningSet, TuningPool]:
        """Fit the kernel, and draw the pool of rows on which the rest is chosen."""
        size = n_rows(X) if self.approximation_ == "exact" else max(POOL_ROWS, 10 * self.rank)
        pool = draw_pool(X, codes, n_classes, size, size // 2, self.random_state)
        kernel = fresh_kernel(self.kernel, RBF())
        is_pooled = is_formula(kernel) or is_partitioned(X)
        fit_kernel(kernel, *((pool.rows, pool.codes) if is_pooled else (X, codes)))
        if self.approximation_ == "exact":
            return TuningSet(kernel, pool, n_classes, None, self.rank, self.random_state), pool
        # Trials take uniform landmarks, which cost nothing, unless the user has given some.
        landmarks = "uniform" if isinstance(self.landmarks, str) else self.landmarks
        approximate = partial(self._features, pool=pool, landmarks=landmarks)
        return TuningSet(kernel, pool, n_classes, approximate, self.rank, self.random_state), pool

    def _threads(self, pool: TuningPool) -> AbstractContextManager[None]:
        return serial_blas(len(pool.codes) if self.approximation_ == "exact" else self.rank)

    def _features(self, kernel: Kernel, pool: TuningPool, landmarks: str | Rows) -> FeatureMap:
        if not isinstance(landmarks, str):
            landmarks = self._checked(landmarks, kernel, reset=False)
        features = make_feature_map(
            self.approximation_, None, self.rank, landmarks, self.random_state, stratify=True
        )
        y = np.where(pool.codes == UNLABELED, np.nan, pool.codes) if len(pool.labeled) else None
        return features.approximate(kernel, pool.rows, y)

    def _solver(
        self, kernel: Kernel, X: Rows, pool: TuningPool, *, needs_degrees: bool = True
    ) -> SpectralSolver:
        if self.approximation_ == "exact":
            return DualSolver(kernel, pool.rows)
        features = self._features(kernel, pool, self.landmarks)
        if not needs_degrees:
            return PrimalSolver(features, None, self.device)
        return PrimalSolver.from_rows(features, X, self.device)

    def _keep(self, solver: SpectralSolver, expansion: Expansion) -> None:
        """Hold on to what prediction needs. The whitening is in the weights already."""
        self.basis_ = solver.features.unwhitened()
        self.weights_, self.bias_ = expansion

    @property
    def _decision(self) -> DecisionFunction:
        check_is_fitted(self)
        return DecisionFunction(self.basis_, self.weights_, self.bias_, self.device)

    def _new_rows(self, X: Rows) -> Rows:
        check_device(self.device)  # a saved model may have come from another machine
        return self._checked(X, self.kernel_, reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SemiSupervisedSpectralModel(SpectralModel, PartlyLabeled):
    """What both forms of MSS-KSC add: partly labeled targets, γ₁ and γ₂."""

    _stored: ClassVar[tuple[str, ...]] = ("gamma1_", "gamma2_")

    gamma1: float | None
    gamma2: float | None

    def _start_with_labels(self, X: Rows, y: Any, *, needs_degrees: bool) -> tuple[Rows, Any]:
        """The checked rows and their class codes, which stay with the partitions of Dask rows."""
        if self.gamma1 is not None and not 0 <= self.gamma1 <= MAX_GAMMA1:
            raise InputError(f"gamma1 must be from 0 to {MAX_GAMMA1}; got {self.gamma1}.")
        check_positive("gamma2", self.gamma2)
        X = self._start(X, needs_degrees=needs_degrees)
        if not is_partitioned(X):
            return X, self._fit_labels(X, np.asarray(y) if is_partitioned(y) else y)
        if not is_partitioned(y):
            return X, as_partitions(self._fit_labels(X, y), like=X)
        y = as_partitions(y, like=X)
        distinct = pd.unique(np.concatenate(list(row_source(y).map_chunks(_distinct_labels))))
        self._fit_labels(distinct, distinct)
        return X, map_blocks(self.label_encoder_.encode, y, width=1, scale=32)


def _distinct_labels(_start: int, labels: Rows) -> Array:
    return pd.unique(np.ravel(labels))
