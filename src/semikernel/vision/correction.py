"""Correcting a mask in the neighborhood of strokes."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from semikernel.core.types import Array
from semikernel.vision.regions import perceptual, slope
from semikernel.vision.scaling import follow_edges, shrink, shrink_marks
from semikernel.vision.segmentation import WORKING_PIXELS

#: How far a stroke reaches, as a share of the root of the image's area: when it mends a segment,
#: at most when it starts one, and within an outline that is closed all around. A stroke that does
#: too little costs one more stroke, whereas a flood has to be undone.
MENDING_REACH, STARTING_REACH, ENCLOSED_REACH = 0.03, 0.12, 0.4
#: An outline is closed if its faintest tenth is this many times as steep as the calm parts inside,
#: and steeper still by this many Lab units a pixel, which the noise of compression is not.
CLOSED_RATIO, CLOSED_MARGIN = 3, 3
#: The share of the inside that has to be calm. The picture's edge parts nothing, so it takes more
#: where that helps to close the outline: a corner with some blank sky is not one thing.
CALM_SHARE, CALM_SHARE_AT_EDGE = 0.25, 0.75


@np.errstate(under="ignore")
def revise(image: Array, mask: Array, marks: Array) -> Array:
    """The mask of an RGB image, corrected around the marks that contradict it."""
    revised, is_disputed = mask.astype(np.int32), (marks > 0) & (marks != mask)
    if is_disputed.any() and not marks.all():
        small = shrink(image, WORKING_PIXELS)
        slopes, given = slope(perceptual(small)), shrink_marks(marks, small.shape)
        for label in np.unique(marks[is_disputed]):
            stroke = shrink_marks(is_disputed & (marks == label), small.shape)
            half_length = np.hypot(*np.ptp(np.argwhere(stroke), axis=0)) / 2 / np.sqrt(stroke.size)
            longest = MENDING_REACH if (mask == label).any() else STARTING_REACH
            reach = np.clip(half_length, MENDING_REACH, longest)
            taken = _taken(slopes, stroke, (given > 0) & (given != label), reach)
            revised[follow_edges(taken.astype(np.uint8), small, image) > 0] = label
    return np.where(marks > 0, marks, revised)


def _taken(slopes: Array, stroke: Array, other_marks: Array, reach: float) -> Array:
    """The pixels that no edge parts from the stroke as much as from all that is out of reach."""
    distances = ndimage.distance_transform_edt(~stroke) / np.sqrt(stroke.size)

    def basin(reach: float) -> Array:
        is_kept = other_marks | (distances > min(reach, 0.9 * distances.max()))
        return watershed(slopes, np.where(stroke, 2, is_kept)) == 2

    taken, (parts, n_parts) = basin(reach), ndimage.label(basin(ENCLOSED_REACH))
    steepest = ndimage.maximum_filter(slopes, 3)
    for number in range(1, n_parts + 1):
        part = parts == number
        if (outline := part & ~ndimage.minimum_filter(part, 3)).any():
            is_at_edge = part[[0, -1]].any() or part[:, [0, -1]].any()
            calm = np.quantile(slopes[part], CALM_SHARE_AT_EDGE if is_at_edge else CALM_SHARE)
            faintest = np.quantile(steepest[outline], 0.1)
            taken |= part & (faintest > CLOSED_RATIO * calm + CLOSED_MARGIN)
    return taken
