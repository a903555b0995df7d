"""Following marked objects through a video."""

import warnings
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from semikernel.core.errors import InputError
from semikernel.core.images import to_rgb, value_range
from semikernel.core.types import Array, Seed
from semikernel.vision.masks import check_marks, find_background, marked_labels, pixels_of
from semikernel.vision.object_tracker import ObjectTracker
from semikernel.vision.segmentation import revise, segment


def track(
    frames: Iterable[ArrayLike],
    marks: ArrayLike | Mapping[int, ArrayLike],
    *,
    background: int | None = None,
    kalman: bool = True,
    random_state: Seed = 0,
) -> Iterator[Array]:
    """Yield a mask for each frame as it comes, from marks on the first.

    The first frame is segmented. Every segment but the background is then an object with its own
    Kalman filter, which moves its labels to where it should be in the next frame.

    Parameters
    ----------
    frames
        Images of one size, as `segment` takes them. Only one is held at a time.
    marks
        Marks on the first frame, as in `segment`; or a dict from frame numbers, among them 0, to
        marks. Later marks correct the mask of their frame, or add an object. If they add the
        only object, the first frame needs marks on the background alone.
    background
        The label of all that is no object. By default, the one with most of the first border.
    kalman
        False leaves the labels where they were seen, which suits only objects that barely move.

    Examples
    --------
    >>> frames = np.zeros((4, 40, 60))
    >>> for step, frame in enumerate(frames):
    ...     frame[15:25, 10 + 3 * step : 20 + 3 * step] = 1
    >>> marks = np.zeros((40, 60), int)
    >>> marks[2, 50], marks[20, 15] = 1, 2
    >>> [int(mask[20].argmax()) for mask in track(frames, marks)]
    [10, 13, 16, 19]
    """
    if isinstance(frames, str | bytes) or not isinstance(frames, Iterable):
        raise TypeError("frames must be images. For a file, use semikernel.io.video.read_frames.")
    by_frame = marks if isinstance(marks, Mapping) else {0: marks}
    if 0 not in by_frame:
        raise InputError("The first frame, number 0, needs marks.")
    return _masks(
        _as_rgb(frames), dict(by_frame), background, kalman, check_random_state(random_state)
    )


def _masks(
    frames: Iterator[Array],
    marks: dict[int, ArrayLike],
    background: int | None,
    kalman: bool,
    random: np.random.RandomState,
) -> Iterator[Array]:
    trackers: dict[int, ObjectTracker] = {}
    for number, frame in enumerate(frames):
        given = check_marks(marks.pop(number), frame.shape) if number in marks else None
        if number == 0:
            for later in marks.values():  # a mistake in these should not wait for its frame
                check_marks(later, frame.shape)
            if given is not None and marks and len(marked_labels(given)) == 1:
                mask = np.full_like(given, given.max())  # the objects enter later
            else:
                mask = segment(frame, given, random_state=random)
                if len(marked_labels(mask)) < 2:
                    raise InputError(
                        "Only one segment is marked. Mark an object and its background."
                    )
            background = find_background(mask, background)
            renewed = marked_labels(mask)
        else:
            found = mask = find_objects(trackers, frame, background)
            if given is not None:
                mask = revise(frame, found, given)
            changed = mask != found
            renewed = np.union1d(found[changed], mask[changed])
        for label in set(renewed.tolist()) - {background}:
            trackers.pop(label, None)
            if (mask == label).any():
                trackers[label] = ObjectTracker(frame, mask == label, kalman, random)
        yield mask
    if 0 in marks:
        raise InputError("There are no frames.")
    if marks:
        warnings.warn(
            f"The last frame is number {number}, so the marks for {sorted(marks)} were not used.",
            stacklevel=2,
        )


def _as_rgb(frames: Iterable[ArrayLike]) -> Iterator[Array]:
    for number, frame in enumerate(map(pixels_of, frames)):
        if number == 0:
            limits, shape = value_range(frame), frame.shape[:2]
        if frame.shape[:2] != shape:
            raise InputError(
                f"Frame {number} has the shape {frame.shape[:2]}, but the first has {shape}. "
                "All frames must have one size."
            )
        yield to_rgb(frame, limits)


@np.errstate(under="ignore")
def find_objects(trackers: dict[int, ObjectTracker], frame: Array, background: int | None) -> Array:
    """A pixel that several objects claim goes to the one with the highest score."""
    mask, best = np.full(frame.shape[:2], background, np.int32), np.zeros(frame.shape[:2])
    for label, tracker in trackers.items():
        if found := tracker.find(frame):
            box, scores = found
            mask[box][scores > best[box]] = label
            best[box] = np.maximum(best[box], scores)
    return mask
