"""What a person is shown of a row: its picture, its texts and its fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.core.rows import n_rows
from semikernel.encoding.cells import Cells, is_text, to_text
from semikernel.workflow.desk import pictures
from semikernel.workflow.desk.cells import MatrixColumns, row_values, shown_columns
from semikernel.workflow.embedding import image_columns
from semikernel.workflow.loop import LabelingLoop

MAX_FIELDS = 100
MAX_TEXT_CHARACTERS, MAX_FIELD_CHARACTERS = 20_000, 300
#: A column is read as prose if its cells are this long on average, and mostly differ.
_PROSE_CHARACTERS = 25
_SAMPLE_ROWS = 300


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
    """

    def __init__(self, loop: LabelingLoop) -> None:
        self.columns, data = shown_columns(loop), loop.data
        self.numbers = np.arange(n_rows(loop.X)) if data is None else data.row_numbers
        self._paths = data.image_paths if data is not None else None
        kinds = loop.estimator.columns or {}
        self._unused = {name for name, kind in kinds.items() if kind == "ignore"}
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

    @property
    def has_pictures(self) -> bool:
        return bool(self._paths or self._pixels)

    def content(self, row: int, important: Sequence[str] = ()) -> dict[str, Any]:
        """A row's texts and fields. The `important` columns come first, and unused ones last."""
        values = row_values(self.named or self.columns, row) if self.readable else {}
        ranks = {name: rank for rank, name in enumerate(important)}
        names = sorted(values, key=lambda name: (name in self._unused, ranks.get(name, len(ranks))))
        fields = [name for name in names if name not in self.prose]
        return {
            "row": row,
            "number": int(self.numbers[row]),
            "hasPicture": self.has_pictures,
            "texts": [(n, _text(values[n], MAX_TEXT_CHARACTERS)) for n in names if n in self.prose],
            "fields": [(n, _text(values[n], MAX_FIELD_CHARACTERS)) for n in fields[:MAX_FIELDS]],
            "omitted": len(fields[MAX_FIELDS:]),
        }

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


def _is_prose(cells: Cells) -> bool:
    if not is_text(cells) or not len(sample := to_text(cells[:_SAMPLE_ROWS]).drop_null()):
        return False
    is_varied = pc.count_distinct(sample).as_py() > len(sample) / 4
    return is_varied and pc.mean(pc.utf8_length(sample)).as_py() >= _PROSE_CHARACTERS


def _text(value: object, limit: int) -> str:
    text = f"{value:.6g}" if isinstance(value, float) and value % 1 else str(value)
    return text if len(text) <= limit else f"{text[:limit]}…"
