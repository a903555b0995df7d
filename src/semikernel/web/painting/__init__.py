"""Segments of an image or a video, from strokes as a person paints them."""

from semikernel.core.extras import needs_extra

with needs_extra("vision"):
    from semikernel.web.painting.canvas import Canvas

__all__ = ["Canvas"]
