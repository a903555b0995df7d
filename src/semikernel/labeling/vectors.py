"""The user's own vectors, which `features=` sets beside a table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.core.errors import InputError

#: The column that holds them. Saved models know it by this name.
FEATURES = "--features"


class OwnVectors:
    """The matrix of `features=`, whose rows belong to those of the table, in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.matrix = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise InputError(
                f"{path} is not a .npy file of numbers ({error}). Write one with numpy.save."
            ) from error
        if self.matrix.ndim != 2 or self.matrix.dtype.kind not in "biuf" or not self.matrix.size:
            raise InputError(
                f"{path} holds {self.matrix.dtype} in the shape {self.matrix.shape}. It should be "
                "a matrix of numbers, with a row for each row of the table."
            )

    def attach(self, X: pd.DataFrame, start: int = 0) -> pd.DataFrame:
        """X, which begins at row `start` of the table, with its vectors as one more column."""
        rows = np.ascontiguousarray(self.matrix[start : start + len(X)], np.float32)
        if len(rows) < len(X):
            self.require_rows(start + len(X))
        cells = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        return X.assign(**{FEATURES: pd.arrays.ArrowExtensionArray(cells)})

    def require_rows(self, n: int) -> None:
        if n != len(self.matrix):
            raise InputError(
                f"{self.path} has {len(self.matrix):,} rows, but the table has {n:,}. Give one "
                "vector a row. Empty rows do not count, so a table of labels needs an id column."
            )
