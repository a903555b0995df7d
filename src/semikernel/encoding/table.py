"""A table of mixed columns as a matrix."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from semikernel.cells import Cells
from semikernel.core.blocks import block_slices, map_blocks
from semikernel.core.errors import InputError
from semikernel.core.rows import sample_rows
from semikernel.core.scaling import MAX_Z, Scale, summarize
from semikernel.core.storable import Storable
from semikernel.core.threads import thread_map
from semikernel.core.types import Array
from semikernel.encoding.columns import ColumnEncoder, NumberColumn
from semikernel.encoding.columns.checks import MIN_FAR_NUMBERS
from semikernel.encoding.encoder_choice import fit_column
from semikernel.encoding.frames import (
    TEXTS,
    as_one_array,
    find_column,
    is_table,
    is_texts,
    listing,
    named_columns,
)
from semikernel.encoding.kinds import (
    GIVEN_KINDS,
    ColumnGroup,
    ColumnKind,
    ColumnRole,
    GroupKind,
    SetAside,
    added_columns,
)

MAX_FEATURES = 50_000
#: In a wider table, whole numbers are pixels, counts or readings, and are not tried as codes.
MAX_COLUMNS_FOR_CODES = 100

#: The groups that all columns share, by name and kind. Each text and vector is a group of its own.
_GAPS: tuple[str, GroupKind] = ("gaps", "categories")
_SHARED: list[tuple[str, GroupKind]] = [("numbers", "numbers"), ("categories", "categories"), _GAPS]


class TableEncoder(TransformerMixin, Storable, tag="encoding.TableEncoder"):
    """Turn a data frame of numbers, categories, booleans, dates and texts into a float matrix.

    Text that spells numbers or dates is read as such. Identifiers, constant columns and earlier
    predictions are set aside. `transform` finds its columns by name and ignores the others.

    Parameters
    ----------
    columns
        Types for the columns that should not be left to inference, by name: "number",
        "category", "text", "date", "date-dmy", "date-mdy", "vector" or "ignore"; or an embedder
        from `semikernel.embedding`.
    check_columns
        Refuse new rows in which a column has changed its spelling, unit or scale as a whole.

    Attributes
    ----------
    kinds_ : dict
        The type of each column in use.
    set_aside_ : dict
        For each other column, the reason.
    dtype_ : str
        Of the matrix: "float32" if that holds every fitted number exactly, else "float64".
    groups_ : list of ColumnGroup
        The parts of the matrix: all numbers, all categories, the gaps among numbers, each text.
    sources_ : ndarray of str
        For each feature of the matrix, the column that it comes from.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": [1, 2, 3, 4], "size": [2, 4, None, 9], "color": [*"rrgg"]})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.kinds_, encoder.set_aside_
    ({'size': 'number', 'color': 'category'}, {'id': 'identifier'})
    """

    _stored: ClassVar[tuple[str, ...]] = ("encoders_", "set_aside_", "dtype_")

    def __init__(
        self, columns: Mapping[str, Any] | None = None, check_columns: bool = True
    ) -> None:
        self.columns = columns
        self.check_columns = check_columns
        self.set_output(transform="default")  # models need arrays, whatever `set_config` says

    @property
    def kinds_(self) -> dict[str, ColumnKind]:
        kinds: dict[str, ColumnKind] = {}
        for encoder in self.encoders_:  # a column's first encoder names it, unless it is embedded
            if encoder.name not in kinds or encoder.kind == ColumnKind.EMBEDDING:
                kinds[encoder.name] = encoder.kind
        return kinds

    @property
    def groups_(self) -> list[ColumnGroup]:
        groups, start = [], 0
        for (name, kind), encoders in self._members().items():
            width = sum(1 if (name, kind) == _GAPS else encoder.width for encoder in encoders)
            groups.append(ColumnGroup(name, kind, start, start + width))
            start += width
        return groups

    @property
    def sources_(self) -> Array:
        return np.array([name for name, _ in self._features()], dtype=object)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each feature, such as "size", "color=red" or "size (empty)"."""
        check_is_fitted(self, "encoders_")
        return np.array([feature for _, feature in self._features()], dtype=object)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self._encode(self._fit(X))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take in a batch of a stream. The first settles the types and the number of features.

        It keeps the columns that have not varied yet, and spare features for later levels.
        """
        if hasattr(self, "encoders_"):
            self._follow(X)
        else:
            self._fit(X, is_stream=True)
        return self

    def partial_fit_transform(self, X: Any) -> Array:
        """`partial_fit` and `transform`, for the price of reading the cells once."""
        if not hasattr(self, "encoders_"):
            return self.partial_fit(X).transform(X)
        return self._matrix(X, self._follow(X))

    def transform(self, X: Any) -> Array:
        """The matrix of a frame, or of an array that has the fitted columns in their order."""
        check_is_fitted(self, "encoders_")
        return self._matrix(X)

    def fit_read(self, X: Any) -> tuple[Array, Array]:
        """`fit` and `read`, for the price of reading the cells once."""
        return self._with_known(self._fit(X))

    def read(self, X: Any) -> tuple[Array, Array]:
        """`transform`, and for each row the share of it that was neither empty nor unseen."""
        if (matrix := self._plain_numbers(X)) is not None:
            return matrix, np.ones(len(matrix))
        return self._with_known(self._parse(X))

    def unseen_values(self, X: Any) -> dict[str, Array]:
        """By column, which rows have a level or a gap that the fit did not have."""
        columns, masks = named_columns(X), {}
        for encoder in self.encoders_:
            if (mask := encoder.unseen(columns[find_column(encoder.name, columns)])) is not None:
                masks[encoder.name] = mask
        return masks

    def _with_known(self, values: dict[ColumnEncoder, Any]) -> tuple[Array, Array]:
        matrix = self._encode(values)
        known, count = np.zeros(len(matrix)), 0
        for group, (key, encoders) in zip(self.groups_, self._members().items(), strict=True):
            start = group.start
            for encoder in encoders if key != _GAPS else ():
                known += encoder.known(values[encoder], matrix[:, start : start + encoder.width])
                start, count = start + encoder.width, count + 1
        return matrix, known / max(count, 1)

    def _matrix(self, X: Any, parsed: dict[ColumnEncoder, Any] | None = None) -> Array:
        matrix = None if parsed else self._plain_numbers(X)
        return self._encode(parsed or self._parse(X)) if matrix is None else matrix

    def _follow(self, X: Any) -> dict[ColumnEncoder, Any]:
        parsed = self._parse(X)
        for encoder, values in parsed.items():
            encoder.follow(values)
        return parsed

    def _parse(self, X: Any) -> dict[ColumnEncoder, Any]:
        columns = named_columns(X) if is_table(X) else self._by_position(X)

        def parse(encoder: ColumnEncoder) -> Any:
            cells = columns[find_column(encoder.name, columns)]
            if cells.null_count == len(cells) > 20 and not self.had_gaps(encoder.name):
                warnings.warn(f"Column {encoder.name!r} is empty in these rows.", stacklevel=2)
            values = encoder.parse(cells)
            if self.check_columns and len(cells):
                encoder.check(cells, values)
            return values

        return dict(zip(self.encoders_, thread_map(parse, self.encoders_), strict=True))

    def had_gaps(self, name: str) -> bool:
        """Whether the column was often empty in the fit."""
        encoders = [encoder for encoder in self.encoders_ if encoder.name == name]
        return any(e.marks_gaps_ or "" in getattr(e, "levels_", ()) for e in encoders)

    def _fit(self, X: Any, is_stream: bool = False) -> dict[ColumnEncoder, Any]:
        """Fit, and return each encoder with its parsed values."""
        columns = named_columns(X)
        if not any(map(len, columns.values())):
            raise InputError("The table has no rows, or no column besides the labels.")
        given: dict[str, ColumnRole] = dict.fromkeys(added_columns(columns), SetAside.ADDED)
        if is_texts(X):
            given[TEXTS] = ColumnKind.TEXT
        for name, role in (self.columns or {}).items():
            column = find_column(str(name), columns)
            given[column] = _checked_role(column, role)
        tries_codes = len(columns) <= MAX_COLUMNS_FOR_CODES and not is_stream

        def fit(name: str) -> dict[ColumnEncoder, Any] | SetAside:
            return fit_column(name, columns[name], given.get(name), tries_codes, is_stream)

        # An embedder needs every core, and must hear Ctrl-C.
        mapper: Any = thread_map if all(isinstance(k, str) for k in given.values()) else map
        used: dict[ColumnEncoder, Any] = {}
        self.set_aside_: dict[str, SetAside] = {}
        for name, result in zip(columns, mapper(fit, list(columns)), strict=True):
            if isinstance(result, SetAside):
                self.set_aside_[name] = result
            else:
                used |= result
        if not used:
            reasons = listing(f"{name}: {why}" for name, why in self.set_aside_.items())
            raise InputError(f"No column is left to learn from ({reasons}). Give one a type.")
        self.encoders_ = list(used)
        is_double = any(getattr(values, "dtype", None) == np.float64 for values in used.values())
        self.dtype_ = "float64" if is_double or is_stream else "float32"
        self.feature_names_in_ = np.array(list(columns), dtype=object)
        self.n_features_in_ = len(columns)
        if (width := self.groups_[-1].stop) > MAX_FEATURES:
            raise InputError(
                f"The columns make {width:,} features, and the limit is {MAX_FEATURES:,}. "
                "Leave some columns out."
            )
        return used

    def _plain_numbers(self, X: Any) -> Array | None:
        """The matrix, if it is just some columns of X. Wide frames are spared the column loop."""
        numbers = as_one_array(X)
        encoders = [e for e in self.encoders_ if type(e) is NumberColumn and not e.marks_gaps_]
        if numbers is None or len(encoders) < len(self.encoders_):
            return None
        names = pd.Index(map(str, X.columns))
        if names.has_duplicates or (positions := names.get_indexer(list(self.kinds_))).min() < 0:
            return None
        matrix = map_blocks(
            lambda rows: rows.take(positions, axis=1).astype(self.dtype_), numbers, width=len(names)
        )
        ends = matrix.min(axis=0, initial=np.inf), matrix.max(axis=0, initial=-np.inf)
        if not np.isfinite(ends).all():
            return None
        floors, ceilings = np.array([(e.floor_, e.ceiling_) for e in encoders]).T
        for column in np.flatnonzero((ends[0] < floors) | (ends[1] > ceilings)):
            matrix[:, column] = encoders[column].encode(matrix[:, column])[:, 0]
        if self.check_columns and len(matrix) >= MIN_FAR_NUMBERS:
            sample = sample_rows(numbers, 500).T[positions]
            for encoder, values in zip(encoders, sample, strict=True):
                encoder.check(None, values.astype(np.float64))
        return matrix

    def _by_position(self, X: Any) -> dict[str, Cells]:
        X = np.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has shape {X.shape}, but a table of {self.n_features_in_} columns was fitted. "
                "Pass a data frame with the same column names."
            )
        return dict(zip(self.feature_names_in_, map(pa.array, X.T), strict=True))

    def _members(self) -> dict[tuple[str, GroupKind], list[Any]]:
        """The encoders behind each group."""
        members: dict[tuple[str, GroupKind], list[Any]] = {group: [] for group in _SHARED}
        for encoder in self.encoders_:
            kind = encoder.group_kind
            if encoder.width:
                group = (kind, kind) if (kind, kind) in _SHARED else (encoder.name, kind)
                members.setdefault(group, []).append(encoder)
            if encoder.marks_gaps_:
                members[_GAPS].append(encoder)
        return {group: encoders for group, encoders in members.items() if encoders}

    def _features(self) -> list[tuple[str, str]]:
        """The column and the name of each feature."""
        return [
            (encoder.name, feature)
            for group, encoders in self._members().items()
            for encoder in encoders
            for feature in ([f"{encoder.name} (empty)"] if group == _GAPS else encoder.features())
        ]

    def _encode(self, values: dict[ColumnEncoder, Any]) -> Array:
        parts = [
            e.gaps(values[e])[:, None] if group == _GAPS else e.encode(values[e])
            for group, encoders in self._members().items()
            for e in encoders
        ]

        def join(*blocks: Array) -> Array:
            # Turning columns into rows is quick while a block stays in cache.
            return np.concatenate([block.T for block in blocks], dtype=self.dtype_).T

        return np.ascontiguousarray(map_blocks(join, *parts, width=self.groups_[-1].stop))


class ScaledTableEncoder(TableEncoder, tag="encoding.ScaledTableEncoder"):
    """A `TableEncoder` whose matrix suits a distance.

    Numbers become z-scores. A text weighs as much as all numbers and categories together.
    """

    _stored = ("scale_",)

    def fit(self, X: Any, y: Any = None) -> Self:
        self.scale_ = distance_scale(self, self._encode(self._fit(X)))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        matrix = self._encode(self._fit(X))
        self.scale_ = distance_scale(self, matrix)
        return self._scaled(matrix)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if hasattr(self, "scale_"):
            return super().partial_fit(X)
        matrix = self._encode(self._fit(X, is_stream=True))
        self.scale_ = distance_scale(self, matrix, limit=np.inf)  # a stream may drift
        return self

    def _matrix(self, X: Any, parsed: Any = None) -> Array:
        return self._scaled(super()._matrix(X, parsed))

    def _scaled(self, matrix: Array) -> Array:
        """In place, since the matrix may fill much of the memory."""

        def scale(span: slice) -> None:
            matrix[span] = self.scale_(matrix[span])

        list(thread_map(scale, block_slices(len(matrix), 8 * matrix.shape[1])))
        return matrix


def distance_scale(encoder: TableEncoder, matrix: Array, limit: float = MAX_Z) -> Scale:
    """What `ScaledTableEncoder` does to the `matrix` of a plain `encoder`."""
    scale = summarize(matrix).z_scores()
    scale.limit = limits = np.full(matrix.shape[1], np.inf)
    is_number = np.zeros(matrix.shape[1], bool)
    kinds = encoder.kinds_
    n_plain = sum(kind not in (ColumnKind.TEXT, ColumnKind.VECTOR) for kind in kinds.values())
    for group in encoder.groups_:
        span = slice(group.start, group.stop)
        if group.kind == "numbers":
            is_number[span], limits[span] = True, limit
        elif group.kind == "categories" or kinds[group.name] in (
            ColumnKind.NUMBER,
            ColumnKind.CATEGORY,
        ):
            scale.knee[span] = 1
        else:
            scale.knee[span] = max(n_plain, 1) ** -0.5
    scale.fences = scale.fences and scale.fences.among(np.flatnonzero(is_number))
    return scale


def _checked_role(name: str, role: Any) -> ColumnRole:
    """What a user or a model file gives for a column, with a string as the type that it names."""
    if hasattr(role, "transform"):
        return role
    if role in (SetAside.LEAK, SetAside.IDENTIFIER):
        return SetAside(role)
    if role not in GIVEN_KINDS:
        raise InputError(f"Column {name!r} cannot be {role!r}. Use {listing(GIVEN_KINDS)}.")
    return ColumnKind(role)
