"""Columns of vectors, given or from a pretrained network. Only their directions count."""

import warnings
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import clone

from semikernel.cells import Cells, in_one_piece, is_numeric, is_text, matches, tidy, to_text
from semikernel.core.errors import InputError
from semikernel.core.linalg import unit_rows
from semikernel.core.types import Array
from semikernel.encoding.columns.base import ColumnEncoder
from semikernel.encoding.columns.text import MAX_CHARACTERS, TextColumn
from semikernel.encoding.kinds import ColumnKind

#: A list of numbers as a CSV file holds it: [0.1, -2e-3]
_WRITTEN = r"^\s*\[\s*[-+\d.eE]+([,\s]+[-+\d.eE]+)+\s*\]\s*$"


def holds_vectors(cells: Cells) -> bool:
    """Whether the cells are lists of numbers, all of one length."""
    if is_text(cells):
        cells = cells.drop_null()[:20]
        if not (len(cells) and matches(cells, _WRITTEN).all()):
            return False
    elif not (hasattr(cells.type, "value_field") and is_numeric(cells.type.value_type)):
        return False
    lengths = pc.list_value_length(_to_lists(cells)).unique().to_pylist()
    return len(set(lengths) - {None, 0}) == 1


class VectorColumn(ColumnEncoder, tag="encoding.VectorColumn"):
    """Each vector scaled to unit length. An empty cell gives zeros."""

    kind = ColumnKind.VECTOR
    group_kind = "vector"
    _stored = ("length_",)

    def parse(self, cells: Cells) -> Array:
        try:
            lists = _to_lists(cells)
            lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
            numbers = pc.list_flatten(lists).cast(pa.float32(), safe=False)
        except pa.ArrowException:
            raise InputError(
                f"Column {self.name!r} should hold vectors, such as [0.1, 0.2], but has other "
                "cells. Correct them, or leave them empty."
            ) from None
        length = getattr(self, "length_", lengths[(lengths > 0).argmax()] if len(lengths) else 0)
        if (is_odd := (lengths != length) & (lengths > 0)).any():
            raise InputError(
                f"Column {self.name!r} has a vector of {lengths[is_odd][0]:,} numbers where "
                f"{length:,} are expected. Make all vectors with the same model."
            )
        vectors = np.zeros((len(lengths), length), np.float32)
        vectors[lengths > 0] = numbers.to_numpy(False).reshape((lengths > 0).sum(), length)
        if (is_broken := ~np.isfinite(vectors).all(axis=1)).any():
            vectors[is_broken] = 0
            message = f"Column {self.name!r} has vectors with NaN or infinity. They count as empty."
            warnings.warn(message, stacklevel=2)
        return vectors

    def fit(self, values: Array) -> Self:
        self.length_ = values.shape[1] if np.ptp(values, axis=0).any() else 0
        return self

    def encode(self, values: Array) -> Array:
        return unit_rows(values)

    @property
    def width(self) -> int:
        return self.length_


class EmbeddedColumn(ColumnEncoder, tag="encoding.EmbeddedColumn"):
    """Cells that a transformer, such as `embedding.ImageEmbedder`, turns into unit vectors."""

    kind = ColumnKind.EMBEDDING
    group_kind = "vector"
    _stored = ("embedder_",)

    def __init__(self, name: str, embedder: Any) -> None:
        self.name = name
        self.embedder = embedder

    def fit(self, values: Cells) -> Self:
        """Columns are encoded without labels. The classifier tunes a copy of `embedder`."""
        self.embedder_ = clone(self.embedder)
        if getattr(self.embedder, "tune", False):
            self.embedder_.set_params(tune=False)
        self.embedder_.fit(contents(values))
        return self

    def encode(self, values: Cells) -> Array:
        return np.asarray(self.embedder_.transform(contents(values)))

    @property
    def width(self) -> int:
        return self.embedder_.n_dimensions_


def embedding_columns(name: str, embedder: Any) -> list[ColumnEncoder]:
    """An embedded text keeps its n-grams too: spelling, numbers and codes often tell the class."""
    spelling = [TextColumn(name)] if getattr(embedder, "noun", None) == "text" else []
    return [*spelling, EmbeddedColumn(name, embedder)]


def contents(cells: Cells) -> Array:
    """What an embedder is given: the cells' text, or `None` for every spelling of a gap."""
    start = pc.utf8_slice_codeunits(to_text(cells), 0, MAX_CHARACTERS)
    return pc.if_else(tidy(cells).is_valid(), start, None).to_numpy(zero_copy_only=False)


def _to_lists(cells: Cells) -> pa.Array:
    cells = in_one_piece(cells)
    if not (is_text(cells) or pa.types.is_null(cells.type)):
        return cells
    inside = pc.utf8_trim(tidy(cells), "[] \n")
    return pc.split_pattern_regex(pc.if_else(pc.equal(inside, ""), None, inside), r"[,\s]+")
