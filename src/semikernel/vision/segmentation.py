"""Segmenting one image, and correcting its mask in the neighborhood of strokes."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import watershed
from sklearn.utils import check_scalar

from semikernel.core.errors import InputError
from semikernel.core.images import to_rgb
from semikernel.core.labels import UNLABELED
from semikernel.core.types import Array, Seed
from semikernel.kernels import Precomputed
from semikernel.spectral import KSC, MSSKSC, MSSKSCClustering
from semikernel.vision.masks import MAX_SEGMENTS, check_marks, marked_labels, pixels_of
from semikernel.vision.regions import Regions, find_regions, perceptual, slope
from semikernel.vision.resampling import follow_edges, shrink, shrink_marks

#: Regions are found on a copy of at most this many pixels.
WORKING_PIXELS = 160_000
#: MSS-KSC's weights of the unlabeled and the marked regions: marks all but bind.
GAMMA1, GAMMA2 = 0.5, 100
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
def segment(
    image: ArrayLike,
    marks: ArrayLike | None = None,
    *,
    n_segments: int | None = None,
    random_state: Seed = 0,
) -> Array:
    """Give every pixel of an image a label, from a few marked pixels or from none.

    The image is cut into superpixels, and MSS-KSC labels those, or KSC if there are no marks.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Gray or RGB, with or without alpha, of any numeric type. Unless that is uint8, the values
        are stretched between their 0.1th and 99.9th percentiles. What is transparent is laid on
        white, or on black if the picture is pale. No EXIF orientation is applied here, as it is
        to the file that `workflow.segment` reads.
    marks : array of shape (height, width)
        Positive integers on marked pixels, and 0 on the others.
    n_segments
        How many segments to find, those that are marked included. By default, the marked ones.

    Returns
    -------
    ndarray of shape (height, width)
        The label of each pixel. Marked pixels keep theirs, and further segments are numbered
        upward from the largest mark.

    Examples
    --------
    >>> image = np.zeros((40, 60))
    >>> image[:, 25:] = 1
    >>> marks = np.zeros((40, 60), int)
    >>> marks[5, 5], marks[30, 55] = 1, 2
    >>> segment(image, marks)[20, 22:28].tolist()
    [1, 1, 1, 2, 2, 2]
    """
    image = to_rgb(pixels_of(image))
    marks = check_marks(np.zeros(image.shape[:2], bool) if marks is None else marks, image.shape)
    labels = marked_labels(marks)
    n_further = _count_further(len(labels), n_segments)
    if marks.all():
        return marks

    small = shrink(image, WORKING_PIXELS)
    small_marks = shrink_marks(marks, small.shape)
    marked_codes = np.where(small_marks > 0, np.searchsorted(labels, small_marks), UNLABELED)
    regions = find_regions(small, marked_codes, random_state)
    codes = regions.codes
    if n_further:
        codes = _open_segments(regions, len(labels), n_further, random_state)
    codes = _spread(regions, codes, random_state).astype(np.uint8)

    labels = np.append(labels, labels.max(initial=0) + 1 + np.arange(n_further)).astype(np.int32)
    mask = labels[follow_edges(codes[regions.map], small, image)]
    np.copyto(mask, marks, where=marks > 0)
    return mask


def _count_further(n_marked: int, n_segments: int | None) -> int:
    if n_segments is None:
        if n_marked < 2:
            raise InputError(
                f"{('Nothing', 'Only one segment')[n_marked]} is marked. Mark at least two, such "
                "as an object and its background, or say how many segments to find."
            )
        return 0
    check_scalar(n_segments, "n_segments", (int, np.integer), min_val=2, max_val=MAX_SEGMENTS)
    if n_segments < n_marked:
        raise InputError(
            f"{n_marked} segments are marked, more than the {n_segments} to find. "
            f"Ask for {n_marked} or more."
        )
    return n_segments - n_marked


def _spread(regions: Regions, codes: Array, random_state: Seed) -> Array:
    """A code for every region, from those that have one."""
    given = np.unique(codes[codes != UNLABELED])
    if len(given) == 1 or UNLABELED not in codes:
        return np.where(codes == UNLABELED, given[0], codes)
    model = MSSKSC(
        Precomputed(regions.kernel),
        gamma1=GAMMA1,
        gamma2=GAMMA2,
        approximation="exact",
        unlabeled=UNLABELED,
        random_state=random_state,
    )
    return model.fit(np.arange(len(codes))[:, None], codes).transduction_


def _open_segments(regions: Regions, n_marked: int, n_further: int, random_state: Seed) -> Array:
    """The regions' codes, with new ones for the clusters that hold the fewest marks."""
    kernel, rows = Precomputed(regions.kernel), np.arange(len(regions.codes))[:, None]
    is_marked = regions.codes != UNLABELED
    n_clusters = min(n_marked + n_further, len(rows))
    model = KSC(n_clusters, kernel, approximation="exact", random_state=random_state)
    if n_marked > 1:
        model = MSSKSCClustering(
            n_clusters,
            kernel,
            gamma1=GAMMA1,
            gamma2=GAMMA2,
            approximation="exact",
            unlabeled=UNLABELED,
            random_state=random_state,
        )
    clusters = model.fit(rows, regions.codes).labels_
    ranking = np.lexsort((-np.bincount(clusters), np.bincount(clusters, is_marked)))
    ranks = np.argsort(ranking)[clusters]
    return np.where(~is_marked & (ranks < n_further), n_marked + ranks, regions.codes)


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
