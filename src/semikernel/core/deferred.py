"""A pass over a large array that waits until someone wants its result."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.rows import sample_rows
from semikernel.core.types import Array, Rows

#: Up to this many rows the pass is too quick to be worth holding on to them.
EAGER_ROWS = 100_000
#: Rows that are kept to notice that X was rescaled, shuffled or reused in the meantime.
CHECKED_ROWS = 1000


class Deferred:
    """The result of `compute()`. If that reads an array X, X must not change in the meantime."""

    def __init__(self, compute: Callable[[], Array], X: Rows | None = None) -> None:
        self._pending: tuple[Callable[[], Array], Rows | None, Rows | None] | None = None
        self._result: Array | None = None
        if X is None:
            self._pending = compute, None, None
        elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and len(X) > EAGER_ROWS:
            self._pending = compute, X, sample_rows(X, CHECKED_ROWS)
        else:
            self._result = compute()

    def result(self) -> Array:
        if self._pending is not None:
            compute, X, sample = self._pending
            if X is None or np.array_equal(sample_rows(X, CHECKED_ROWS), np.asarray(sample)):
                self._result = compute()
            self._pending = None  # lets go of X
        if self._result is None:
            raise InputError(
                "X was changed in place after the fit. Read transduction_ before changing X."
            )
        return self._result

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy never holds the rows."""
        with suppress(InputError):
            self.result()
        return vars(self)
