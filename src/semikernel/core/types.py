"""Names for the kinds of values that pass between modules."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sp.csr_array
#: Anything with one entry a row. A tuple holds several such things, which are row-aligned.
Rows: TypeAlias = Matrix | pd.DataFrame | Sequence[Any]
Seed: TypeAlias = int | np.random.RandomState | None
