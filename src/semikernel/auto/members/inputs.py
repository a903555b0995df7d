"""What of a row a member looks at."""

import numpy as np
import scipy.sparse as sp

from semikernel.auto.index import EncodedRows
from semikernel.auto.index.views import scaled
from semikernel.core.scaling import Scale
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix


class WithAxes(Storable, tag="auto.WithAxes"):
    """Scaled columns, and beside them the principal `axes` of those among them that are `numbers`.

    Where numbers rise together, the class often lies in their differences, such as a weight that
    is high for a size. Trees and kernels on single columns need those as columns of their own.
    """

    def __init__(self, scale: Scale, numbers: Array, axes: Array) -> None:
        self.scale = scale
        self.numbers = numbers
        self.axes = axes

    @property
    def columns(self) -> range:
        return range(len(self.scale.columns) + self.axes.shape[1])

    def __call__(self, X: Matrix) -> Array:
        values = self.scale(X)
        return np.hstack([values, values[:, self.numbers] @ self.axes])


class Input(Storable, tag="auto.Input"):
    """The encoded rows as they are."""

    def __call__(self, rows: EncodedRows) -> Matrix:
        return rows.matrix


class SpanInput(Input, tag="auto.SpanInput"):
    """Some adjacent columns, such as those of a text or a vector."""

    def __init__(self, start: int, stop: int) -> None:
        self.start = start
        self.stop = stop

    def __call__(self, rows: EncodedRows) -> Array:
        return rows.matrix[:, self.start : self.stop]


class ScaledInput(Input, tag="auto.ScaledInput"):
    """Scaled columns, which for a cosine are cut to unit rows."""

    def __init__(self, scale: Scale | WithAxes, is_cosine: bool = False) -> None:
        self.scale = scale
        self.is_cosine = is_cosine

    def __call__(self, rows: EncodedRows) -> Matrix:
        return scaled(rows.matrix, self.scale, self.is_cosine)


class NGramInput(Input, tag="auto.NGramInput"):
    """The sparse n-grams of the text column `name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, rows: EncodedRows) -> sp.csr_array:
        return rows.ngrams(self.name)
