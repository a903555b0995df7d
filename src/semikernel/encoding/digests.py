"""A hash of each row's content, however the rows are cut into pieces."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.subsample import n_counted
from semikernel.core.types import Array, Rows
from semikernel.encoding.cells import Cells, to_text
from semikernel.encoding.frames import is_table, named_columns

_SEPARATOR = pa.scalar(b"\x1f", pa.large_binary())


def content_digests(start: int, rows: Rows) -> Array:
    """64 bits for each row that a `Lottery` counts, in a piece of an array or a table.

    The order of a table's columns plays no part.
    """
    if not (n := n_counted(start, len(rows))):
        return np.zeros(0, np.uint64)
    if not is_table(rows):
        values = np.asarray(rows)
        hashes = pd.util.hash_array(values.ravel(), categorize=False).reshape(len(values), -1)
        return hashes[:n] @ _factors(hashes.shape[1])
    columns = named_columns(rows)
    digests, texts = np.zeros(len(rows), np.uint64), []
    for name, factor in zip(sorted(columns), _factors(len(columns)), strict=True):
        cells = columns[name]
        if _is_number(cells.type):
            digests += factor * _of_numbers(cells)
        elif _is_vector(cells.type):
            digests += factor * _of_vectors(cells)
        else:
            texts.append(to_text(cells).cast(pa.large_binary()))
    if texts:  # one hash a row is several times faster than one a cell
        lines = pc.binary_join_element_wise(*texts, _SEPARATOR, null_handling="replace")
        digests += pd.util.hash_array(lines.to_numpy(zero_copy_only=False), categorize=False)
    return digests[:n]


def _factors(n_columns: int) -> Array:
    """Odd, so that no bit is lost."""
    return np.random.PCG64(0).random_raw(n_columns) | np.uint64(1)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _is_vector(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and _is_number(kind.value_type)


def _of_numbers(cells: Cells) -> Array:
    """As floats, which whole numbers become only in a piece that has a gap."""
    return pd.util.hash_array(cells.to_numpy(zero_copy_only=False).astype(float))


def _of_vectors(cells: Cells) -> Array:
    """The sum of the hashes of each cell's numbers."""
    sums = np.append(np.uint64(0), _of_numbers(pc.list_flatten(cells))).cumsum()
    ends = np.append(0, pc.list_value_length(cells).fill_null(0).to_numpy()).cumsum()
    return np.diff(sums[ends])
