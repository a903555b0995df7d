"""The requests of the page for painting."""

import io
from dataclasses import asdict
from typing import Any

import numpy as np
from PIL import Image
from starlette.responses import Response
from starlette.routing import Route

from semikernel.core.types import Array
from semikernel.io.marks import MAX_PAINTS
from semikernel.vision.masks import PALETTE
from semikernel.web.painting import Canvas
from semikernel.web.painting.strokes import Stroke
from semikernel.web.routing import actions, jpeg, page, resource

#: The opacity of a segment's inside and of its outline, out of 255.
TINT, OUTLINE = 80, 255


def painting_routes(canvas: Canvas) -> list[Route]:
    def about() -> dict[str, Any]:
        height, width = canvas.frames.full_shape
        return {
            "name": canvas.source.name,
            "store": str(canvas.store.path.resolve()),
            "isVideo": canvas.frames.is_video,
            "width": width,
            "height": height,
            "colors": [f"#{color.tobytes().hex()}" for color in PALETTE[: MAX_PAINTS + 1]],
        }

    def strokes() -> list[dict[str, Any]]:
        return [asdict(stroke) for stroke in canvas.strokes]

    def paint(frame: int, segment: int, radius: float, points: list[list[float]]) -> int:
        return canvas.paint(Stroke(frame, segment, radius, points)).id

    def picture(frame: int) -> Response:
        return jpeg(canvas.frames.jpeg(frame))

    def segments(frame: int) -> Response:
        mask = canvas.mask(frame)
        if mask is None:
            return Response(status_code=204)
        return Response(_tinted(mask), media_type="image/png")

    return [
        *page("paint.html"),
        *actions(about, strokes, canvas.state),
        *actions(paint, canvas.undo, canvas.track, canvas.export, canvas.stop),
        resource("/frames/{frame:int}", picture),
        resource("/segments/{frame:int}", segments),
    ]


def _tinted(mask: Array) -> bytes:
    """A PNG to lay over the frame. Its palette has each color twice: faint, then for outlines."""
    padded = np.pad(mask, 1, "edge")
    neighbors = padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]
    is_outline = np.any([neighbor != mask for neighbor in neighbors], axis=0)
    n_colors = MAX_PAINTS + 1
    image = Image.fromarray(mask.astype(np.uint8) + is_outline * np.uint8(n_colors))
    image.putpalette(2 * PALETTE[:n_colors].tobytes())
    opacity = bytes([TINT] * n_colors + [OUTLINE] * n_colors)
    image.save(file := io.BytesIO(), "PNG", transparency=opacity, compress_level=1)
    return file.getvalue()
