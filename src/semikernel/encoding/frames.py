"""Data frames of any library as named columns of cells, and a hash of each of their rows."""

import difflib
from collections.abc import Collection, Iterable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import Cells, is_numeric, is_text, to_text
from semikernel.core.errors import InputError
from semikernel.core.subsample import n_counted
from semikernel.core.types import Array, Rows

#: The name of the one column of a list of texts.
TEXTS = "text"
_SEPARATOR = pa.scalar(b"\x1f", pa.large_binary())


def is_table(X: Any) -> bool:
    """Whether X is a data frame, of pandas, polars, pyarrow or the like, or some texts."""
    return nw.dependencies.is_into_dataframe(X) or is_texts(X)


def is_texts(X: Any) -> bool:
    """Whether X is a list, a 1-D array or a Series of texts. It counts as the column "text"."""
    if isinstance(X, pa.Array | pa.ChunkedArray):
        return is_text(X)
    if nw.dependencies.is_polars_series(X):
        X = X.drop_nulls()[:1].to_list()
    if not (isinstance(X, list | tuple) or (isinstance(X, np.ndarray | pd.Series) and X.ndim == 1)):
        return False
    filled = (cell for cell in X if not (pd.api.types.is_scalar(cell) and pd.isna(cell)))
    return isinstance(next(filled, None), str)


def named_columns(X: Any) -> dict[str, Cells]:
    """The columns of a data frame, without a copy where it can be avoided."""
    if is_texts(X):
        return {TEXTS: X if hasattr(X, "type") else _from_pandas(pd.Series(list(X), dtype=object))}
    if not is_table(X):
        raise TypeError(f"Expected a data frame with named columns, not {type(X).__name__}.")
    if (numbers := as_one_array(X)) is not None:
        names = X.columns
        columns = [pa.array(row, from_pandas=True) for row in np.ascontiguousarray(numbers.T)]
    elif isinstance(X, pd.DataFrame):
        names, columns = X.columns, [_from_pandas(series) for _, series in X.items()]
    else:
        table = X if isinstance(X, pa.Table) else nw.from_native(X, eager_only=True).to_arrow()
        names, columns = table.column_names, without_views(table).columns
    by_name = dict(zip(map(str, names), columns, strict=True))
    if len(by_name) < len(columns):
        raise InputError("Two columns have the same name. Rename one of them.")
    return by_name


def as_one_array(X: Any) -> Array | None:
    """The array behind a pandas frame whose columns are all of one NumPy number type."""
    dtypes = X.dtypes.unique() if isinstance(X, pd.DataFrame) else []
    is_plain = len(dtypes) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in "iuf"
    return X.to_numpy() if is_plain else None


def without_views(table: pa.Table) -> pa.Table:
    """Few of Arrow's functions take its "view" types, which polars writes."""
    fields = [_without_views(field) for field in table.schema]
    return table if fields == list(table.schema) else table.cast(pa.schema(fields))


def _without_views(field: pa.Field) -> pa.Field:
    kind = field.type
    if "_view" not in str(kind):
        return field
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind.fields))
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field))
    elif pa.types.is_dictionary(kind):
        kind = pa.dictionary(kind.index_type, _without_views(pa.field("", kind.value_type)).type)
    elif pa.types.is_nested(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    else:
        kind = pa.large_string() if kind == pa.string_view() else pa.large_binary()
    return field.with_type(kind)


def _from_pandas(series: pd.Series) -> Cells:
    try:
        cells = pa.array(series.array if series.dtype != object else series, from_pandas=True)
        return without_views(pa.table({"": cells}))[0] if "_view" in str(cells.type) else cells
    except (pa.ArrowException, TypeError, OverflowError):  # Arrow has no column of mixed types
        return pa.array(np.where(series.isna(), None, series.astype(str)), pa.large_string())


def find_column(name: str, names: Collection[str]) -> str:
    """The one of `names` that is `name`, allowing for case and spaces."""
    alike = columns_like(name, names)
    if len(alike) == 1:
        return alike[0]
    close = alike or difflib.get_close_matches(name, list(names), n=1, cutoff=0.8)
    advice = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(names)}."
    raise InputError(f"The table has no column {name!r}. {advice}")


def column_named(X: Any, name: str) -> Cells:
    columns = named_columns(X)
    return columns[find_column(name, columns)]


def columns_like(name: str, names: Collection[str]) -> list[str]:
    return [name] if name in names else [n for n in names if _loosely(n) == _loosely(name)]


def _loosely(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def listing(names: Iterable[Any], limit: int = 8) -> str:
    """Names for a message: 'a', 'b' and 12 more."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in names[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def content_digests(start: int, rows: Rows) -> Array:
    """64 bits for each row that a `ContentSampler` counts, in a chunk of an array or a table.

    The order of a table's columns plays no part, and neither does the cut into chunks.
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
        if is_numeric(cells.type):
            digests += factor * _number_hashes(cells)
        elif _is_vector(cells.type):
            digests += factor * _vector_hashes(cells)
        else:
            texts.append(to_text(cells).cast(pa.large_binary()))
    if texts:  # one hash a row is several times faster than one a cell
        lines = pc.binary_join_element_wise(*texts, _SEPARATOR, null_handling="replace")
        digests += pd.util.hash_array(lines.to_numpy(zero_copy_only=False), categorize=False)
    return digests[:n]


def _factors(n_columns: int) -> Array:
    """Odd, so that no bit is lost."""
    return np.random.PCG64(0).random_raw(n_columns) | np.uint64(1)


def _is_vector(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and is_numeric(kind.value_type)


def _number_hashes(cells: Cells) -> Array:
    """As floats, which whole numbers become only in a chunk that has a gap."""
    return pd.util.hash_array(cells.to_numpy(zero_copy_only=False).astype(float))


def _vector_hashes(cells: Cells) -> Array:
    """The sum of the hashes of each cell's numbers."""
    sums = np.append(np.uint64(0), _number_hashes(pc.list_flatten(cells))).cumsum()
    ends = np.append(0, pc.list_value_length(cells).fill_null(0).to_numpy()).cumsum()
    return np.diff(sums[ends])
