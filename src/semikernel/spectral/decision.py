"""The scores of a fitted model, a block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from semikernel.core.blocks import map_blocks
from semikernel.core.devices import namespace, to_device, to_host
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows
from semikernel.features.base import FeatureMap
from semikernel.spectral.sums import block_size

#: A float32 score is off by less than this times the norms of the basis row and the weights.
_SINGLE_ERROR = 1e-5
#: With a larger error in the scores, most rows would be close calls.
_MAX_SINGLE_ERROR = 0.05


@dataclass(frozen=True)
class DecisionFunction:
    """e(x) = basis(x)·weights + bias. This, and not the estimator, travels to Dask workers."""

    features: FeatureMap
    weights: Array
    bias: Array
    device: Any = None

    def over_blocks(self, function: Callable[..., Array], X: Rows, *aligned: Any) -> Array:
        return map_blocks(function, X, *aligned, **block_size(self.features, X, self.device))

    def read(self, X: Rows, function: Callable[[Array], Array] = np.asarray) -> Array:
        """`function` of the scores, for any number of rows."""
        return self.over_blocks(lambda rows: function(self.scores(rows)), X)

    def scores(self, rows: Rows) -> Array:
        basis = self.features.basis(rows, np.float64, self.device)
        return to_host(basis @ to_device(self.weights, self.device)) + self.bias

    def best(self, rows: Rows) -> Array:
        """The argmax of `scores`, at twice the speed: in float32, except for close calls."""
        error = _SINGLE_ERROR * np.linalg.norm(self.weights, axis=0).max()
        if error > _MAX_SINGLE_ERROR:
            return self.scores(rows).argmax(axis=1)
        basis = self.features.basis(rows, np.float32, self.device)
        # Leads over the first column decide as well, and with two classes they are one vector.
        leads = to_device(
            (self.weights[:, 1:] - self.weights[:, :1]).astype(np.float32), self.device
        )
        scores = np.repeat(self.bias[:, None], len(basis), axis=1)
        scores[1:] += to_host(basis @ leads).T
        margins = error * np.sqrt(to_host(namespace(basis).vecdot(basis, basis))) + 1e-30
        contenders = scores >= scores.max(axis=0) - margins
        best = contenders.argmax(axis=0)
        if len(close := np.flatnonzero(contenders.sum(axis=0) != 1)):
            best[close] = self.scores(take(rows, close)).argmax(axis=1)
        return best
