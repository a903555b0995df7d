"""Segmenting images and following objects through video, from a few marks."""

from semikernel.core.errors import needs_extra

with needs_extra("vision"):
    from semikernel.vision.masks import overlay
    from semikernel.vision.segmentation import segment
    from semikernel.vision.tracking import track

__all__ = ["overlay", "segment", "track"]
