"""The masks of a video's frames, followed both ways from the frame that was marked first."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from semikernel import vision
from semikernel.core.types import Array
from semikernel.vision.tracking import find_background
from semikernel.workflow.painting.frames import Frames


@dataclass
class PackedMask:
    """A mask in a few kilobytes, so that those of a whole video fit in memory."""

    data: bytes
    shape: tuple[int, ...]
    labels: frozenset[int]
    #: Whether a stroke has changed since, on this frame or on one that it was tracked from.
    is_stale: bool = False

    @classmethod
    def pack(cls, mask: Array) -> "PackedMask":
        labels = frozenset(np.flatnonzero(np.bincount(mask.ravel())).tolist())
        return cls(zlib.compress(mask.astype(np.uint8).tobytes(), 1), mask.shape, labels)

    def unpack(self) -> Array:
        return np.frombuffer(zlib.decompress(self.data), np.uint8).reshape(self.shape)


def follow(
    frames: Frames,
    leg: range,
    masks: Mapping[int, PackedMask],
    marks: Mapping[int, Array],
    random_state: int,
) -> Iterator[tuple[int, Array]]:
    """Yield the number and mask of each frame of `leg` from the first that is missing or stale.

    The leg starts at the key frame, whose mask is known. Tracking resumes at the last good frame
    in which every object is in sight, since one that is hidden there would be lost.
    """
    n_good = next(
        (place for place, n in enumerate(leg) if n not in masks or masks[n].is_stale), len(leg)
    )
    if n_good == len(leg):
        return
    start, seen = 0, frozenset[int]()
    for place, number in enumerate(leg[:n_good]):
        if masks[number].labels >= seen:
            start, seen = place, masks[number].labels
    rest = leg[start:]
    given = {place: marks[number] for place, number in enumerate(rest) if number in marks}
    tracked = vision.track(
        map(frames.pixels, rest),
        given | {0: masks[rest[0]].unpack()},
        background=find_background(masks[leg[0]].unpack(), None),
        random_state=random_state,
    )
    for place, mask in enumerate(tracked, start):
        if place >= n_good:
            yield leg[place], mask
