"""What a person is shown of a row: its picture, its texts and its fields."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.rows import n_rows
from semikernel.core.types import Array
from semikernel.encoding.cells import Cells, is_text, to_text
from semikernel.encoding.inference import LEAK
from semikernel.encoding.leaks import without_leaks
from semikernel.labeling.embedding import image_columns
from semikernel.labeling.loop import LabelingLoop
from semikernel.web.desk import pictures, search
from semikernel.web.desk.cells import MatrixColumns, row_values, shown_columns

MAX_FIELDS = 100
MAX_TEXT_CHARACTERS, MAX_FIELD_CHARACTERS = 200_000, 2000
#: A column is read as prose if its cells are this long on average, and mostly differ.
_PROSE_CHARACTERS = 25
_SAMPLE_ROWS = 300
#: A column with one of these names heads a row's tile.
_TITLE_NAMES = ("title", "subject", "headline", "heading")


class RowCards:
    """Shows the rows of a loop as suits them.

    Attributes
    ----------
    columns
        All cells that may be shown, by column.
    readable
        The columns that are shown as text or as fields, and not as a picture.
    named, prose
        Those of them that a table has, as a matrix holds no words; and those that hold sentences.
    title
        The column that heads a tile, if there is one.
    leaks
        The columns that give the label away.
    """

    def __init__(self, loop: LabelingLoop) -> None:
        self.columns, data = shown_columns(loop), loop.data
        self.numbers = np.arange(n_rows(loop.X)) if data is None else data.row_numbers
        self._paths = data.image_paths if data is not None else None
        kinds = _column_kinds(loop)
        self.leaks = [name for name, kind in kinds.items() if kind == LEAK]
        self._unused = {name for name, kind in kinds.items() if kind in ("ignore", LEAK)}
        # A file's name and folder can give away a label, or mislead: they come last.
        self._unused |= image_columns(kinds).keys()
        used = [name for name in self.columns if name not in self._unused]
        self._pixels = None if self._paths else pictures.PixelColumns.find(self.columns, used)
        drawn = set(self._pixels.names if self._pixels else ())
        self.readable = [name for name in self.columns if name not in drawn]
        is_matrix = isinstance(self.columns, MatrixColumns)
        self.named = {} if is_matrix else {name: self.columns[name] for name in self.readable}
        self.prose = [
            name
            for name, cells in self.named.items()
            if name not in self._unused and (kinds.get(name) == "text" or _is_prose(cells))
        ]
        titles = [n for n in self.named if n.casefold() in _TITLE_NAMES and n not in self.leaks]
        if not titles and len(self.prose) > 1:
            titles = [min(self.prose, key=lambda name: _mean_length(self.named[name]))]
        self.title = next(iter(titles), None)

    @property
    def has_pictures(self) -> bool:
        return bool(self._paths or self._pixels)

    def content(self, row: int, important: Sequence[str] = ()) -> dict[str, Any]:
        """A row's texts and fields. The `important` columns come first, and unused ones last."""
        values = row_values(self.named or self.columns, row) if self.readable else {}
        ranks = {name: rank for rank, name in enumerate(important)}
        names = sorted(values, key=lambda name: (name in self._unused, ranks.get(name, len(ranks))))
        names.sort(key=lambda name: name != self.title)
        fields = [name for name in names if name not in self.prose]
        return {
            "row": row,
            "number": int(self.numbers[row]),
            "hasPicture": self.has_pictures,
            "texts": [(n, _text(values[n], MAX_TEXT_CHARACTERS)) for n in names if n in self.prose],
            "fields": [(n, _text(values[n], MAX_FIELD_CHARACTERS)) for n in fields[:MAX_FIELDS]],
            "omitted": len(fields[MAX_FIELDS:]),
        }

    def matching(self, query: str) -> Array:
        """The rows that a search finds."""
        terms = search.parse(query, self.columns)
        return np.flatnonzero(
            search.matching(terms, self.columns, [*self.named], len(self.numbers))
        )

    def picture(self, row: int, size: str) -> bytes:
        """A JPEG of the row, "large" or "small"."""
        if size in pictures.SIDES and 0 <= row < len(self.numbers):
            if self._paths:
                return pictures.from_file(self._paths[row], pictures.SIDES[size])
            if self._pixels:
                return pictures.as_jpeg(
                    self._pixels.pixels(self.columns, row), pictures.SIDES[size]
                )
        raise InputError("There is no such picture.")


def _column_kinds(loop: LabelingLoop) -> dict[str, Any]:
    """A file's leaks were found as it was read. The worker finds a frame's too, but only later."""
    kinds, labels = dict(loop.estimator.columns or {}), loop.labels
    if loop.data is None:
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            return without_leaks(loop.X, pd.factorize(labels.y)[0], kinds, labels.origins)
    return kinds


def _is_prose(cells: Cells) -> bool:
    if not is_text(cells) or not len(sample := to_text(cells[:_SAMPLE_ROWS]).drop_null()):
        return False
    is_varied = pc.count_distinct(sample).as_py() > len(sample) / 4
    return is_varied and _mean_length(cells) >= _PROSE_CHARACTERS


def _mean_length(cells: Cells) -> float:
    return pc.mean(pc.utf8_length(to_text(cells[:_SAMPLE_ROWS]))).as_py() or 0


def _text(value: object, limit: int) -> str:
    text = f"{value:.6g}" if isinstance(value, float) and value % 1 else str(value)
    return text if len(text) <= limit else f"{text[:limit]}…"
