"""What an output holds in any format: every cell of the input in its place, and added columns."""

import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semikernel.cells import Cells, is_opaque, to_numbers, to_text
from semikernel.core.types import Array
from semikernel.encoding.kinds import added_for, predicted_targets
from semikernel.io.tables.table import Table, TableFile

#: New columns by name, each with one value a row; None and NaN are empty cells.
Added = Mapping[str, Any]
Write = Callable[[Table, Added], None]


class NewCells(NamedTuple):
    """Among added columns, new values for those cells of an own column that the mask marks.

    `cells` has the type that the column is to have, and `values` the same as Python's objects.
    """

    cells: Cells
    is_new: Array
    values: Array


def with_new_cells(
    table: Table, added: Added, escape: Callable[[Cells, TableFile], Cells]
) -> tuple[Table, Added]:
    """The table with the `NewCells` in place, and the other added columns."""
    new = {name: values for name, values in added.items() if isinstance(values, NewCells)}
    for name, (cells, is_new, values) in new.items():
        at, own = table.cells.schema.get_field_index(name), table.cells[name]
        typed = None if table.typed_cells is None else table.typed_cells.copy()
        if typed is not None:
            typed[is_new, at] = values[is_new]
        cells = escape(cells, table.source)
        if own.type != cells.type:
            own = (own if pa.types.is_null(own.type) else to_text(own)).cast(cells.type)
            table = replace(table, cells=_without_pandas_type(table.cells, name))
        columns = table.cells.set_column(at, name, pc.if_else(is_new, cells, own))
        table = replace(table, cells=columns, typed_cells=typed)
    return table, {name: values for name, values in added.items() if name not in new}


def _without_pandas_type(cells: pa.Table, name: str) -> pa.Table:
    """pandas would read the column as the type that it once had."""
    if not (about := cells.schema.pandas_metadata):
        return cells
    about["columns"] = [column for column in about["columns"] if column["name"] != name]
    return cells.replace_schema_metadata(cells.schema.metadata | {b"pandas": json.dumps(about)})


def output_header(table: Table, added: Added) -> list[str]:
    """The input's names as written, then the added ones.

    An input column whose name is needed stays, as kind_previous_predicted or previous_cluster.
    """
    names = table.cells.column_names
    renamed: dict[str, str] = {}
    for target in ["", *predicted_targets(added)][::-1]:
        prefix = target and f"{target}_"
        # What vouched for earlier predictions goes with them, lest it be taken for those of today.
        earlier = [n for n in added_for(target, names) if _vouches(n, table.cells[n])]
        clashing = [n for n in names if n in added and n.startswith(prefix) and n not in renamed]
        for mark in itertools.chain(["previous"], (f"previous_{n}" for n in itertools.count(2))):
            new = {n: f"{prefix}{mark}_{n.removeprefix(prefix)}" for n in [*clashing, *earlier]}
            if set(new.values()).isdisjoint([*names, *added]):
                break
        renamed |= new
    own = zip(names, table.source.header, strict=True)
    return [*(renamed.get(name, written) for name, written in own), *added]


def _vouches(name: str, cells: Cells) -> bool:
    """Whether a column holds probabilities or a guarantee, and not a person's own notes."""
    if is_opaque(cells):
        return False
    cells = cells.drop_null()[:100]
    if name.endswith("_status"):
        return {*to_text(cells).to_pylist()} <= {"given", "accepted", ""}
    return bool(np.isfinite(to_numbers(cells)).all())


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
