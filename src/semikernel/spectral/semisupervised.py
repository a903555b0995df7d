"""What both forms of MSS-KSC share: partly labeled targets, γ₁ and γ₂."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.estimators import PartlyLabeled
from semikernel.core.sources import as_partitions, is_partitioned, reduce_partitions
from semikernel.core.types import Array, Rows
from semikernel.spectral.base import SpectralModel

MAX_GAMMA1 = 0.999


class SemiSupervised(SpectralModel, PartlyLabeled):
    _stored: ClassVar[tuple[str, ...]] = ("gamma1_", "gamma2_")

    gamma1: float | None
    gamma2: float | None

    def _start_with_labels(self, X: Rows, y: Any, *, needs_degrees: bool) -> tuple[Rows, Any]:
        """The checked rows and their class codes, which stay with the partitions of Dask rows."""
        if self.gamma1 is not None and not 0 <= self.gamma1 <= MAX_GAMMA1:
            raise InputError(f"gamma1 must be from 0 to {MAX_GAMMA1}; got {self.gamma1}.")
        if self.gamma2 is not None and not 0 < self.gamma2 < np.inf:
            raise InputError(f"gamma2 must be positive; got {self.gamma2}.")
        X = self._start(X, needs_degrees=needs_degrees)
        if not is_partitioned(X):
            return X, self._fit_labels(X, np.asarray(y) if is_partitioned(y) else y)
        if not is_partitioned(y):
            return X, as_partitions(self._fit_labels(X, y), like=X)
        y = as_partitions(y, like=X)
        distinct = reduce_partitions(_distinct, lambda parts: _distinct(np.concatenate(parts)), y)
        self._fit_labels(distinct, distinct)
        return X, map_blocks(self.label_encoder_.encode, y, width=1, scale=32)


def _distinct(labels: Array) -> Array:
    return pd.unique(labels.ravel())
