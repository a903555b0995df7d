"""Each label beside its own row, where the order of X and y alone does not ensure it."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import pandas as pd

from semikernel.core.errors import InputError
from semikernel.core.sources import is_partitioned
from semikernel.core.types import Rows

Function = TypeVar("Function", bound=Callable[..., Any])

_PAIRS = [("X", "y"), ("X_source", "y_source")]
#: Dask's tasks that send rows to other partitions, where they arrive in any order.
_UNORDERED_TASK = re.compile(r"shuffle-(partition|transfer)|hash-join-transfer")


def aligned(X: Rows, y: Any) -> tuple[Rows, Any]:
    """X and y such that position alone pairs them. The order of X stays as it is."""
    if y is None:
        return X, y
    if is_partitioned(X) or is_partitioned(y):
        return _computed_together(X, y)
    rows = X if isinstance(X, pd.DataFrame | pd.Series) else getattr(X, "X", None)  # a RowIndex
    if isinstance(rows, pd.DataFrame | pd.Series) and isinstance(y, pd.DataFrame | pd.Series):
        return X, _in_order_of(rows.index, y)
    return X, y


def aligns_labels(function: Function) -> Function:
    """Let `function` receive its arguments X and y, and X_source and y_source, `aligned`."""
    signature = inspect.signature(function)
    pairs = [pair for pair in _PAIRS if set(pair) <= set(signature.parameters)]

    @wraps(function)
    def aligning(*arguments: Any, **options: Any) -> Any:
        call = signature.bind(*arguments, **options)
        given = call.arguments
        for rows, labels in pairs:
            if rows in given and labels in given:
                given[rows], given[labels] = aligned(given[rows], given[labels])
        return function(*call.args, **call.kwargs)

    return cast(Function, aligning) if pairs else function


def _in_order_of(index: pd.Index, y: Any) -> Any:
    """Indexes with different entries say nothing about each other, so position then holds."""
    own = y.index
    if len(own) != len(index) or own.equals(index) or own.nlevels != index.nlevels:
        return y
    if not (own.isin(index).all() and index.isin(own).all()):
        return y
    # 0, 1, 2... is also what a frame gets when it is rebuilt from an array after a shuffle.
    numbering = pd.RangeIndex(len(index))
    if index.has_duplicates or any(i.name is None and i.equals(numbering) for i in (index, own)):
        raise InputError(
            "X and y have the same index in different orders, so it is unclear which label is "
            "whose. Pass y.loc[X.index] to pair them by index, or y.to_numpy() by position."
        )
    return y.loc[index]


def _computed_together(X: Rows, y: Any) -> tuple[Rows, Any]:
    """After a shuffle or merge, only one computation of both keeps X and y in one order."""
    if not (_is_unordered(X) or _is_unordered(y)):
        return X, y
    import dask.dataframe as dd

    if isinstance(X, dd.DataFrame) and isinstance(y, dd.Series):
        label = "semikernel label"
        both = X.assign(**{label: y}).persist()
        return both[list(X.columns)], both[label].rename(y.name)
    raise InputError(
        "X or y comes from a Dask shuffle or merge, which orders the rows anew in each "
        "computation. Pass both as columns of one Dask frame, or persist that frame first."
    )


def _is_unordered(rows: Any) -> bool:
    if not is_partitioned(rows):
        return False
    from dask.utils import key_split

    graph = (rows.optimize(fuse=False) if hasattr(rows, "expr") else rows).__dask_graph__()
    return any(_UNORDERED_TASK.search(name) for name in set(map(key_split, graph)))
