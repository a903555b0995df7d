"""A glimpse of a row: the start of its cells, or a thumbnail of its image."""

import base64
import io

import pandas as pd
from PIL import Image

from semikernel.core.images import read_image

MAX_CELLS, MAX_CELL_CHARACTERS = 8, 160
THUMBNAIL_SIDE = 128


def excerpt(row: pd.Series) -> list[tuple[str, str]]:
    """Column names and texts of the first cells that are not empty."""
    texts = ((str(name), _text(cell)) for name, cell in row.dropna().items())
    return [(name, text) for name, text in texts if text][:MAX_CELLS]


def thumbnail(path: str) -> str | None:
    """A small JPEG as a data URL, without the photo's metadata; `None` if it cannot be read."""
    try:
        image = Image.fromarray(read_image(path, at_least=THUMBNAIL_SIDE))
    except (OSError, ValueError):
        return None
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(file := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _text(cell: object) -> str:
    text = f"{cell:.6g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return text if len(text) <= MAX_CELL_CHARACTERS else text[: MAX_CELL_CHARACTERS - 1] + "…"
