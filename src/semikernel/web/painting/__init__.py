"""The page in which people paint strokes on an image or a video, and see the segments that follow.

`canvas` answers the page's requests, which `messages` declares. `timeline` works out the masks of
the frames, and `store` keeps them with the strokes.
"""

import io

import numpy as np
from PIL import Image
from starlette.responses import Response
from starlette.routing import Route

from semikernel.core.types import Array
from semikernel.io.marks import MAX_PAINTS
from semikernel.vision.masks import PALETTE
from semikernel.web.painting.canvas import Canvas
from semikernel.web.routing import action_routes, jpeg, page_routes, resource_route

#: The opacity of a segment's inside and of its outline, out of 255.
TINT, OUTLINE = 80, 255


def painting_routes(canvas: Canvas) -> list[Route]:
    def picture(frame: int) -> Response:
        return jpeg(canvas.frames.jpeg(frame))

    def segments(frame: int) -> Response:
        mask = canvas.mask(frame)
        if mask is None:
            return Response(status_code=204)
        return Response(_tinted(mask), media_type="image/png")

    return [
        *page_routes("paint.html"),
        *action_routes(canvas),
        resource_route("/frames/{frame:int}", picture),
        resource_route("/segments/{frame:int}", segments),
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
