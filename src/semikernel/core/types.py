"""Names for the kinds of values that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A dense array or a sparse matrix.
Matrix: TypeAlias = Any
#: Anything with one entry a row: a matrix, a frame, a list, or a tuple of such, row-aligned.
Rows: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | None
