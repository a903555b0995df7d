"""Two table files as the rows, labels and pairs that a cross-domain model takes."""

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from semikernel.cells import to_text
from semikernel.core.errors import InputError
from semikernel.core.labels import LabelEncoder
from semikernel.core.options import File
from semikernel.core.types import Array
from semikernel.encoding import ScaledTableEncoder
from semikernel.encoding.frames import columns_like
from semikernel.encoding.kinds import SetAside, added_columns
from semikernel.encoding.type_inference import infer_kind
from semikernel.io.tables import LabelReader, Table, read_table
from semikernel.io.tables.labels import one_spelling
from semikernel.labeling.dataset import label_reader
from semikernel.labeling.labels import Labels
from semikernel.labeling.options import TableOptions
from semikernel.labeling.pretrained import image_root
from semikernel.labeling.schema import LabeledRows, prepare

MAX_PAIRS_A_ROW = 20
#: Where only a few labels link the tables, the source teaches more than they do if it has this
#: share of the target's columns.
MIN_SHARED_COLUMNS = 0.75


class Domains:
    """Reads a labeled `source` and the `file` to label, and reports what does not match.

    Attributes
    ----------
    X_source, y_source, X, y, pairs
        What `RSPKCCA.fit` takes.
    table, frame, encoder, is_unreadable
        The cells and features of `file`, what made X of them, and the rows of unreadable images.
    n_rows, n_labeled
        For the source and the target.
    key_counts
        For each table, how many keys have no partner, and how many repeat.
    shares_columns
        Whether one encoder serves both tables.
    """

    def __init__(
        self,
        source: File,
        file: File,
        target: str,
        key: str | None,
        options: TableOptions,
    ) -> None:
        self.files = [Path(source), Path(file)]
        self.tables = [read_table(path, replace(options, target=target)) for path in self.files]
        self.table, self.key_counts = self.tables[1], dict[str, Any]()
        targets = [
            _find(self.tables[0], target),
            self.table.find(target) if self.table.has(target) else None,
        ]
        keys = [key and _find(table, key) for table in self.tables]
        self.target = targets[1] or self.tables[0].find(target)
        self._read_labels(targets, label_reader(self.target, options))
        self.pairs = self._match(keys) if key else np.empty((0, 2), int)
        first, second = (
            table.features(*names) for table, *names in zip(self.tables, targets, keys, strict=True)
        )
        alike = {name: columns_like(name, second.columns) for name in first}
        first = first.rename(columns={n: like[0] for n, like in alike.items() if len(like) == 1})
        self._encode(first, second, self._prepare(first, second, options))
        self.frame = second

    @property
    def n_rows(self) -> list[int]:
        return [len(table) for table in self.tables]

    @property
    def n_labeled(self) -> list[int]:
        return [int(pd.notna(y).sum()) for y in (self.y_source, self.y)]

    @property
    def classes(self) -> Array:
        return LabelEncoder(None).fit([*self.y_source, *self.y]).classes_

    def _read_labels(self, names: list[Any], reader: LabelReader) -> None:
        cells = [
            table.cells[name] if name else pa.nulls(len(table))
            for table, name in zip(self.tables, names, strict=True)
        ]
        self.y_source, self.y = reader.read_all(cells)
        classes = [set(y) - {None} for y in (self.y_source, self.y)]
        if len(classes[0]) < 2:
            raise InputError(
                f"Column {names[0]!r} of {self.tables[0].source.name} labels fewer than two "
                "classes. Give the table that has the labels first."
            )
        for table, own, other in zip(self.tables, classes, classes[::-1], strict=True):
            if other and own - other:
                _note(f"Only {table.source.name} has labels of the classes", own - other)
        self._has_common_class = bool(classes[0] & classes[1])

    def _match(self, names: list[Any]) -> Array:
        """The (source row, target row) with equal keys. An empty key pairs with nothing."""
        keys = [_keys(table, name) for table, name in zip(self.tables, names, strict=True)]
        counts = [Counter(side.key) for side in keys]
        n_pairs = sum(n * counts[1][key] for key, n in counts[0].items())
        if not n_pairs:
            raise InputError(
                f"No value of {names[0]!r} is in both tables: they begin with "
                f"{' and '.join(_some(side, 3) or 'nothing' for side in counts)}. Check `key=`."
            )
        if n_pairs > MAX_PAIRS_A_ROW * max(map(len, self.tables)):
            raise InputError(
                f"The values of {names[0]!r} repeat so often that they make {n_pairs:,} pairs. "
                "Give a `key=` that names single things."
            )
        sides = zip(("source", "target"), self.tables, counts, counts[::-1], strict=True)
        for side, table, own, other in sides:
            unmatched = [key for key in own if key not in other]
            repeated = [key for key in own if own[key] > 1 and key in other]
            self.key_counts[f"{side}_keys"] = {
                "unmatched": len(unmatched),
                "repeated": len(repeated),
            }
            name = table.source.name
            _note(f"{len(unmatched):,} key(s) of {name} have no partner", unmatched)
            _note(f"{len(repeated):,} key(s) repeat in {name}; each row is paired", repeated)
        joined = keys[0].merge(keys[1], on="key")
        first, second = self.y_source[joined.row_x], self.y[joined.row_y]
        differ = pd.notna(first) & pd.notna(second) & (first != second)
        _note("The tables give different labels to the keys", set(joined.key[differ]))
        return joined[["row_x", "row_y"]].to_numpy()

    def _prepare(
        self, source: pd.DataFrame, target: pd.DataFrame, options: TableOptions
    ) -> dict[str, Any]:
        """The roles of both tables' columns. The source's image paths become absolute."""
        source_file, target_file = self.files
        tables = [
            LabeledRows(source, Labels.given(self.y_source), source_file),
            LabeledRows(target, Labels.given(self.y), target_file),
        ]
        schema = prepare(tables, options, self.target)
        self.is_unreadable = schema.unreadable_rows(target, target_file)
        self.y[self.is_unreadable] = None
        self.y_source[schema.unreadable_rows(source, source_file)] = None
        for name in schema.images.keys() & set(source):
            absolute = partial(_absolute, image_root(source[name], source_file))
            source[name] = source[name].map(absolute, na_action="ignore")
        return dict(schema.roles)

    def _encode(self, source: pd.DataFrame, target: pd.DataFrame, kinds: dict[str, Any]) -> None:
        """One encoder for columns that the tables share, or else one for each table."""
        # Stacked, the tables' identifiers would repeat, and no longer look like any.
        longer = max(source, target, key=len)
        identifiers = [n for n in longer if infer_kind(n, pa.array(longer[n])) == "identifier"]
        kinds = dict.fromkeys(identifiers, "ignore") | kinds
        ignored = {name for name, kind in kinds.items() if kind in ("ignore", SetAside.LEAK)}
        used = [set(frame) - ignored - added_columns(frame.columns) for frame in (source, target)]
        common, unshared = [name for name in target if name in used[0] & used[1]], used[0] ^ used[1]
        is_linked = len(self.pairs) or self._has_common_class
        if not common and not is_linked:
            raise InputError(
                "Nothing links the tables, which have no column in common. Pass `key=`, or label a "
                f"few rows of each class in {self.table.source.name}."
            )

        def encoder(frame: pd.DataFrame) -> ScaledTableEncoder:
            return ScaledTableEncoder({name: kinds[name] for name in frame if name in kinds})

        if len(self.pairs):
            self.shares_columns = not unshared
        else:
            self.shares_columns = not is_linked or len(common) >= MIN_SHARED_COLUMNS * len(used[1])
        if self.shares_columns:
            _note("Without `key=`, these columns of one table only are left out", unshared)
            names = [name for name in target if name in source]
            both = _stacked(source[names], target[names])
            self.encoder = encoder(both)
            self.X_source, self.X = np.split(self.encoder.fit_transform(both), [len(source)])
        else:
            self.X_source, self.encoder = encoder(source).fit_transform(source), encoder(target)
            self.X = self.encoder.fit_transform(target)


def _find(table: Table, name: str) -> str:
    try:
        return table.find(name)
    except ValueError as error:
        raise InputError(f"In {table.source.name}: {error}") from None


def _absolute(root: str, path: str) -> str:
    return str(Path(root, path.strip()).absolute())


def _keys(table: Table, name: str) -> pd.DataFrame:
    """Each row's key, in one spelling, so that 7 in one table finds 7.0 in the other."""
    keys = [one_spelling(text or "") for text in to_text(table.cells[name]).to_pylist()]
    return pd.DataFrame({"key": keys, "row": range(len(keys))}).query("key != ''")


def _stacked(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Both frames in one. A column that only one file stores with a type becomes text."""

    def column(name: str) -> pa.ChunkedArray:
        parts = [pa.array(frame[name]) for frame in (first, second)]
        if parts[0].type != parts[1].type:
            parts = [to_text(part).cast(pa.string()) for part in parts]
        return pa.concat_tables(pa.table({name: part}) for part in parts)[name]

    return pa.table({name: column(name) for name in second}).to_pandas(types_mapper=pd.ArrowDtype)


def _some(values: Collection[Any], limit: int) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(str, list(values)[:limit])) + more


def _note(text: str, values: Any) -> None:
    if values:
        warnings.warn(f"{text}: {_some(sorted(values), 5)}.", stacklevel=2)
