"""A kernel on a view of the rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from semikernel.core.estimators import record_columns
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels.base import Composite, Kernel, parts_have_features
from semikernel.kernels.custom import fresh_kernel
from semikernel.kernels.rbf import RBF


class Transformed(Composite, tag="kernels.Transformed"):
    """k(t(x), t(z)) for a scikit-learn transformer t, which is fitted with the kernel.

    X may be whatever the transformer takes, such as texts or a data frame.

    Parameters
    ----------
    transformer
    kernel
        The kernel on the transformed rows; `RBF()` by default.
    """

    _stored = ("transformer_",)

    def __init__(self, transformer: Any, kernel: Kernel | None = None) -> None:
        self.transformer = transformer
        self.kernel = kernel

    def _given_parts(self) -> Sequence[Kernel]:
        return (self.kernel or RBF(),)

    def fit(self, X: Rows, y: Any = None) -> Self:
        self.transformer_ = clone(self.transformer)
        view = self.transformer_.fit_transform(record_columns(self, X))
        self.parts_ = [fresh_kernel(self.kernel, RBF()).fit(view, y)]
        return self

    def embed(self, X: Rows) -> Rows:
        return super().embed(self._view(X))

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        return self.parts[0].block(A[0], B[0], dtype)

    def block_diag(self, A: Rows) -> Array:
        return self.parts[0].block_diag(A[0])

    @available_if(parts_have_features)
    def transform(self, X: Rows) -> Matrix:
        return self.parts[0].transform(self._view(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.transformer).input_tags.sparse
        return tags

    def _view(self, X: Rows) -> Matrix:
        return getattr(self, "transformer_", self.transformer).transform(X)
