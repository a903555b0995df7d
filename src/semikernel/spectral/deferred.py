"""A pass over a large array that waits until someone wants its result."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from semikernel.core.blocks import block_slices
from semikernel.core.errors import InputError
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Rows

#: Up to this many rows the pass is too quick to be worth holding on to them.
EAGER_ROWS = 100_000


class Deferred:
    """The result of `compute()`, which reads X. It is refused if any entry of X changes first."""

    def __init__(self, compute: Callable[[], Array], X: Rows) -> None:
        self._pending: tuple[Callable[[], Array], Array, list[int]] | None = None
        self._result: Array | None = None
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and len(X) > EAGER_ROWS:
            self._pending = compute, X, _checksums(X)
        else:
            self._result = compute()

    def result(self) -> Array:
        if self._pending is not None:
            compute, X, checksums = self._pending
            self._result = compute() if _checksums(X) == checksums else None
            self._pending = None  # lets go of X
        if self._result is None:
            raise InputError(
                "X was changed in place after the fit. Read transduction_ before changing X."
            )
        return self._result

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy never holds the rows."""
        with suppress(ValueError):
            self.result()
        return vars(self)


def _checksums(X: Array) -> list[int]:
    spans = block_slices(len(X), width=X[0].size, scale=4)
    return list(thread_map(lambda span: zlib.crc32(np.ascontiguousarray(X[span]).data), spans))
