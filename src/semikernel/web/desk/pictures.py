"""A row as a picture: the image file that it names, or its own numbers if they are pixels."""

import io
import math
import re
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from PIL import Image

from semikernel.core.errors import InputError
from semikernel.core.images import read_image
from semikernel.core.types import Array
from semikernel.encoding.cells import Cells, to_numbers
from semikernel.web.desk.cells import row_values

#: The longer side of a picture, in pixels, on a card and on a tile.
SIDES = {"large": 1200, "small": 320}
#: A tiny picture is enlarged to about this. Any larger, it would only look blurred.
_MIN_SIDE = 200
#: Smaller squares could be any table, and larger ones come as files.
_PIXEL_SIDES = range(8, 129)
#: How much more a pixel must correlate with the one below it than with one half a line away.
#: In a series or a spectrum the farther value correlates less.
_MIN_LINE_CORRELATION = 0.15
_SAMPLE_ROWS = 300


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


def from_file(path: str, side: int) -> bytes:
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
