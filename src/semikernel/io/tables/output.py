"""What an output holds in any format: every cell of the input in its place, and added columns."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.encoding.added import added_for, predicted_targets
from semikernel.encoding.cells import Cells, is_opaque, to_numbers
from semikernel.io.tables.table import Table

#: New columns by name, each with one value a row; None and NaN are empty cells.
Added = Mapping[str, Any]
Write = Callable[[Table, Added], None]


def output_header(table: Table, added: Added) -> list[str]:
    """The input's names as written, then the added ones.

    An input column whose name is needed stays, as kind_previous_predicted or previous_cluster.
    """
    names = table.cells.column_names
    renamed: dict[str, str] = {}
    for target in ["", *predicted_targets(added)][::-1]:
        prefix = target and f"{target}_"
        # Earlier probabilities go with their predictions, lest they be taken for those of today.
        earlier = [n for n in added_for(target, names) if _holds_numbers(table.cells[n])]
        clashing = [n for n in names if n in added and n.startswith(prefix) and n not in renamed]
        for mark in itertools.chain(["previous"], (f"previous_{n}" for n in itertools.count(2))):
            new = {n: f"{prefix}{mark}_{n.removeprefix(prefix)}" for n in [*clashing, *earlier]}
            if set(new.values()).isdisjoint([*names, *added]):
                break
        renamed |= new
    own = zip(names, table.source.header, strict=True)
    return [*(renamed.get(name, written) for name, written in own), *added]


def _holds_numbers(cells: Cells) -> bool:
    return not is_opaque(cells) and bool(np.isfinite(to_numbers(cells.drop_null()[:100])).all())


def in_file_order(
    table: Table, added: Added, keeps_empty: bool = True
) -> tuple[Table, list[Cells]]:
    """The rows with the asides in their places, and the added columns, empty for those."""
    columns = [to_arrow(values) for values in added.values()]
    asides = table.asides
    if asides and not keeps_empty:
        asides = asides.take(np.flatnonzero(~asides.is_empty))
    if not asides:
        return table, columns
    rows = Table.join([table, asides])
    order = np.argsort(rows.row_numbers, kind="stable")
    positions = pa.array(order, mask=order >= len(table))
    return rows.take(order), [cells.take(positions) for cells in columns]


def to_arrow(values: Any) -> Cells:
    return values if isinstance(values, Cells) else pa.array(pd.Series(values), from_pandas=True)
