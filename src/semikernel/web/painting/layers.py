"""A frame's mask is a stack of layers, each of which holds the pixels that one step changed."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from semikernel.core.types import Array


class LayerKind(StrEnum):
    #: What strokes did to their own frame.
    PAINTED = "painted"
    #: What tracking carried from a painted frame to another.
    TRACKED = "tracked"
    #: No pixels: tracking from the stroke is done, for a video that ends with this frame.
    FINISHED = "finished"


@dataclass(frozen=True)
class Layer:
    kind: LayerKind
    frame: int
    #: The id of the latest stroke on the painted frame that it comes from.
    stroke: int
    #: A byte a pixel, compressed to a few kilobytes: the new label, or 0 for no change.
    pixels: bytes = b""
    #: The labels that gained or lost pixels, and all those of the mask that results.
    changed: frozenset[int] = frozenset()
    labels: frozenset[int] = frozenset()

    @classmethod
    def between(
        cls, before: Array | None, after: Array, kind: LayerKind, frame: int, stroke: int
    ) -> "Layer":
        before = np.zeros_like(after) if before is None else before
        differs = before != after
        pixels = zlib.compress((after * differs).astype(np.uint8).tobytes())
        changed = labels_in(before[differs]) | labels_in(after[differs])
        return cls(kind, frame, stroke, pixels, changed, labels_in(after))


def flatten(layers: Iterable[Layer], shape: tuple[int, ...], without: Sequence[int] = ()) -> Array:
    """Each pixel's topmost label that is not in `without`, and 0 where it has none."""
    mask, is_used = np.zeros(shape, np.uint8), ~np.isin(np.arange(256), [0, *without])
    for layer in layers:
        new = np.frombuffer(zlib.decompress(layer.pixels), np.uint8).reshape(shape)
        np.copyto(mask, new, where=is_used[new])
    return mask


def labels_in(mask: Array) -> frozenset[int]:
    return frozenset(np.flatnonzero(np.bincount(mask.ravel())).tolist()) - {0}
