"""What of a row a member looks at."""

import scipy.sparse as sp

from semikernel.auto.rows import EncodedRows
from semikernel.auto.views import scaled
from semikernel.core.scaling import Scale
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix


class Input(Storable):
    """The encoded rows as they are."""

    def __call__(self, rows: EncodedRows) -> Matrix:
        return rows.matrix


class SpanInput(Input):
    """Some adjacent columns, such as those of a text or a vector."""

    def __init__(self, start: int, stop: int) -> None:
        self.start = start
        self.stop = stop

    def __call__(self, rows: EncodedRows) -> Array:
        return rows.matrix[:, self.start : self.stop]


class ScaledInput(Input):
    def __init__(self, scale: Scale, is_cosine: bool = False) -> None:
        self.scale = scale
        self.is_cosine = is_cosine

    def __call__(self, rows: EncodedRows) -> Matrix:
        return scaled(rows.matrix, self.scale, self.is_cosine)


class NGramInput(Input):
    """The sparse n-grams of the text column `name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, rows: EncodedRows) -> sp.csr_array:
        return rows.ngrams(self.name)
