"""What a person is shown of a row: its texts, its fields and its picture.

The rows may have come as a file, a frame or a matrix. A row's picture is the image file that it
names, or its own numbers if they are pixels.
"""

import io
import math
import re
import statistics
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from PIL import Image

from semikernel.cells import Cells, is_text, to_numbers, to_text
from semikernel.core.errors import InputError
from semikernel.core.images import read_image
from semikernel.core.rows import dense, n_rows
from semikernel.core.types import Array, Matrix
from semikernel.encoding.frames import is_table, named_columns
from semikernel.encoding.kinds import SetAside, added_columns
from semikernel.labeling.loop import Loop
from semikernel.labeling.pretrained import image_columns
from semikernel.web.labeling import query

#: The longer side of a picture, in pixels, on a card and on a tile.
SIDES = {"large": 1200, "small": 320}
#: A tiny picture is enlarged to about this. Any larger, it would only look blurred.
_MIN_SIDE = 200
#: Smaller squares could be any table, and larger ones come as files.
_PIXEL_SIDES = range(8, 129)
#: How much more a pixel must correlate with the one below it than with one half a line away.
#: In a series or a spectrum the farther value correlates less.
_MIN_LINE_CORRELATION = 0.15
MAX_FIELDS = 100
MAX_TEXT_CHARACTERS, MAX_FIELD_CHARACTERS = 200_000, 2000
#: A column is read as prose if its cells are this long on average, and mostly differ.
_PROSE_CHARACTERS = 25
#: A column's first cells tell whether it holds prose or pixels.
_SAMPLE_ROWS = 300
#: A column with one of these names heads a row's tile.
_TITLE_NAMES = ("title", "subject", "headline", "heading")


class MatrixColumns(Mapping[str, Cells]):
    """The columns of a matrix as x0, x1 and so on, each made only when it is asked for."""

    def __init__(self, X: Matrix) -> None:
        self.X: Any = sp.csr_array(X) if sp.issparse(X) else np.asarray(X)
        self._places = {f"x{place}": place for place in range(self.X.shape[1])}

    def __getitem__(self, name: str) -> Cells:
        return pa.array(dense(self.X[:, [self._places[name]]])[:, 0])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def shown_columns(loop: Loop) -> Mapping[str, Cells]:
    """The cells as they were written, but for labels and for the guesses of an earlier run."""
    if loop.data is not None:
        cells = named_columns(loop.data.table.cells)
    elif is_table(loop.X):
        cells = named_columns(loop.X)
    else:
        return MatrixColumns(loop.X)
    hidden = {loop.target, *added_columns(cells)}
    return {name: column for name, column in cells.items() if name not in hidden}


def row_values(columns: Mapping[str, Cells], row: int) -> dict[str, object]:
    """One row's cells that are not empty. The zeros of a sparse matrix count as empty."""
    if not isinstance(columns, MatrixColumns):
        values = ((name, column[row].as_py()) for name, column in columns.items())
        return {name: value for name, value in values if value is not None}
    line = columns.X[[row]]
    places, numbers = (
        (line.indices, line.data) if sp.issparse(line) else (range(line.size), line[0])
    )
    return {f"x{place}": number for place, number in zip(places, numbers.tolist(), strict=True)}


@dataclass(frozen=True)
class PixelColumns:
    """Columns that hold a square gray image, line by line, and the values of paper and ink."""

    names: list[str]
    white: float
    black: float

    @classmethod
    def find(cls, columns: Mapping[str, Cells], names: list[str]) -> Self | None:
        """Among `names`, the most that differ only in their numbers, as pixel1 and pixel2 do."""
        stems = [re.sub(r"\d+", "", name) for name in names]
        commonest = statistics.mode(stems or [""])
        names = [name for name, stem in zip(names, stems, strict=True) if stem == commonest]
        side = math.isqrt(len(names))
        if side**2 != len(names) or side not in _PIXEL_SIDES:
            return None
        sample = np.column_stack([to_numbers(columns[name][:_SAMPLE_ROWS]) for name in names])
        if not np.isfinite(sample).all() or not sample.std(axis=0).any():
            return None
        centered = sample - sample.mean(axis=0)

        def correlation(lag: int) -> float:
            return float((centered[:, lag:] * centered[:, :-lag]).mean() / centered.var())

        if min(correlation(side), correlation(1)) < correlation(side // 2) + _MIN_LINE_CORRELATION:
            return None
        low, high = sample.min(), sample.max()
        is_ink = np.median(sample) < low + (high - low) / 8  # strokes on an empty ground
        return cls(names, *((low, high) if is_ink else (high, low)))

    def pixels(self, columns: Mapping[str, Cells], row: int) -> Array:
        values = row_values(columns, row)
        numbers = to_numbers(pa.array([str(values.get(name, 0)) for name in self.names]))
        light = np.nan_to_num((numbers - self.black) / (self.white - self.black)).clip(0, 1)
        return (255 * light).astype(np.uint8).reshape(math.isqrt(len(light)), -1)


def image_file_as_jpeg(path: str, side: int) -> bytes:
    """The image, decoded and made anew, so that nothing else in the file reaches the page."""
    try:
        return as_jpeg(read_image(path, at_least=side // 2), side)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def as_jpeg(pixels: Array, side: int) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((side, side))
    if (factor := _MIN_SIDE // max(image.size)) > 1:  # a browser would enlarge it more crudely
        image = image.resize(
            (image.width * factor, image.height * factor), Image.Resampling.BICUBIC
        )
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()


class RowContent(NamedTuple):
    """A row's cells as pairs of column and text, and how many more fields it has."""

    texts: list[tuple[str, str]]
    fields: list[tuple[str, str]]
    n_omitted: int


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

    def __init__(self, loop: Loop) -> None:
        self.columns, data = shown_columns(loop), loop.data
        self.numbers = np.arange(n_rows(loop.X)) if data is None else data.row_numbers
        self._paths = data.image_paths if data is not None else None
        kinds = _column_kinds(loop)
        self.leaks = [name for name, kind in kinds.items() if kind == SetAside.LEAK]
        self._unused = {name for name, kind in kinds.items() if kind in ("ignore", SetAside.LEAK)}
        # A file's name and folder can give away a label, or mislead: they come last.
        self._unused |= image_columns(kinds).keys()
        used = [name for name in self.columns if name not in self._unused]
        self._pixels = None if self._paths else PixelColumns.find(self.columns, used)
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

    def content(self, row: int, important: Sequence[str] = ()) -> RowContent:
        """A row's texts and fields. The `important` columns come first, and unused ones last."""
        values = row_values(self.named or self.columns, row) if self.readable else {}
        ranks = {name: rank for rank, name in enumerate(important)}
        names = sorted(values, key=lambda name: (name in self._unused, ranks.get(name, len(ranks))))
        names.sort(key=lambda name: name != self.title)
        texts = [name for name in names if name in self.prose]
        fields = [name for name in names if name not in self.prose]
        return RowContent(
            [(name, _text(values[name], MAX_TEXT_CHARACTERS)) for name in texts],
            [(name, _text(values[name], MAX_FIELD_CHARACTERS)) for name in fields[:MAX_FIELDS]],
            len(fields[MAX_FIELDS:]),
        )

    def matching(self, text: str) -> Array:
        """The rows that a search finds."""
        terms = query.parse(text, self.columns)
        return np.flatnonzero(query.matching(terms, self.columns, [*self.named], len(self.numbers)))

    def picture(self, row: int, size: str) -> bytes:
        """A JPEG of the row, "large" or "small"."""
        if size in SIDES and 0 <= row < len(self.numbers):
            if self._paths:
                return image_file_as_jpeg(self._paths[row], SIDES[size])
            if self._pixels:
                return as_jpeg(self._pixels.pixels(self.columns, row), SIDES[size])
        raise InputError("There is no such picture.")


def _column_kinds(loop: Loop) -> dict[str, Any]:
    """A file's leaks were found as it was read. The worker finds a frame's too, but only later."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return loop.pool.prepared_for(loop.labels).columns
    return loop.pool.columns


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
