"""A pass over a large array that waits until someone wants its result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from semikernel.core.types import Array, Rows

#: Up to this many rows the pass is too quick to be worth holding on to them.
EAGER_ROWS = 100_000


class Deferred:
    """The result of `compute()`, which reads X. X is let go as soon as the result is there."""

    def __init__(self, compute: Callable[[], Array], X: Rows) -> None:
        self._pending: tuple[Callable[[], Array], Array, Array] | None = None
        if isinstance(X, np.ndarray) and len(X) > EAGER_ROWS:
            watched = X[:: len(X) // 100]
            self._pending = compute, watched, watched.copy()
        else:
            self._result = compute()

    def result(self) -> Array:
        if self._pending is not None:
            compute, watched, original = self._pending
            if not np.array_equal(watched, original):
                raise ValueError(
                    "X was changed in place after the fit. Read transduction_ before changing X."
                )
            self._result, self._pending = compute(), None
        return self._result

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy holds the result and not the rows, unless those have changed."""
        if self._pending is None or np.array_equal(*self._pending[1:]):
            self.result()
        return vars(self)
