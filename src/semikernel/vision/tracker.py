"""Following one object: a Kalman filter says where, and MSS-KSC says which pixels."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from semikernel.core.labels import UNLABELED
from semikernel.core.rows import sample_indices
from semikernel.core.types import Array
from semikernel.kernels import RBF
from semikernel.spectral import MSSKSC
from semikernel.vision.kalman import KalmanFilter
from semikernel.vision.regions import contrast
from semikernel.vision.scaling import follow_edges, shrink
from semikernel.vision.window import WINDOW_PIXELS, Window

#: Pixels remembered from each view, and the number of recent views kept beside the marked one.
N_EXAMPLES, N_VIEWS = 600, 3
#: Room around the object, in units of its size.
MARGIN = 0.4
#: Standard deviations of the unknown first velocity and of its change a frame: in row and column,
#: as shares of the object's size, and in log size. Tuned on the benchmark's video.
FIRST_SPEED, ACCELERATION = (0.5, 0.5, 0.02), (0.03, 0.03, 0.005)
#: With less than this share of its area in view, an object is hidden.
MIN_VISIBLE_SHARE = 0.05
#: The error of a measured pose, in the same units: in full view, and what hiding all would add.
POSE_ERROR, HIDDEN_POSE_ERROR = 0.02, 2
#: A patch under this share of the largest one's area is noise.
SPECK_SHARE = 0.1


class Examples(NamedTuple):
    """Pixels of a `Window`, with the code 1 on the object and 0 off it."""

    looks: Array
    offsets: Array
    codes: Array


class ObjectTracker:
    """An object whose remembered pixels move with its pose, as the labels for the next frame.

    With `moves` false they stay where they were seen.
    """

    def __init__(self, frame: Array, mask: Array, moves: bool, random: np.random.RandomState):
        self._moves, self._random = moves, random
        places = np.argwhere(mask) + 0.5
        size = np.sqrt(len(places))
        pose, scales = np.append(places.mean(axis=0), np.log(size)), np.array([size, size, 1])
        self._filter = KalmanFilter(pose, scales * FIRST_SPEED, scales * ACCELERATION)
        self._corners = _corners((places - pose[:2]) / size)
        window = Window(frame, pose, self._corners)
        self._tolerance = max(contrast(window.looks[:, :3]), 0.1) / 2
        cover = shrink(mask[window.box].astype(np.float32), WINDOW_PIXELS)
        inside = cover >= cover.max() / 2
        self._marked = self._examples(window, inside, pose)
        self._last = window, inside, pose
        self._recent: deque[Examples] = deque(maxlen=N_VIEWS)

    def find(self, frame: Array) -> tuple[tuple[slice, ...], Array] | None:
        """A box in the next frame, with a positive score on the object; None if that is hidden."""
        known = _join(self._marked, *self._recent)
        pose = self._search(frame, known) if self._moves else self._filter.position
        window = Window(frame, pose, self._corners)
        scores = self._scores(window, pose, _join(known, self._relit(window, pose)))
        inside = _without_specks(scores > 0)
        visible = window.area(inside) / np.exp(2 * pose[2])
        if visible < MIN_VISIBLE_SHARE:
            self._filter.state[2, 1] = 0  # what is hidden keeps its size
            return None
        if self._moves:
            # The less there is to see, the less the measurement counts.
            error = POSE_ERROR + HIDDEN_POSE_ERROR * max(1 - visible, 0) ** 2
            size = np.exp(pose[2])
            self._filter.correct(pose, error * np.array([size, size, 1]))
        self._last = window, inside, pose
        self._recent.append(self._examples(*self._last))
        self._corners = _corners(
            np.vstack([known.offsets[known.codes == 1], window.offsets(pose)[inside.ravel()]])
        )
        fine = follow_edges(inside.astype(np.uint8), window.image, frame[window.box])
        return window.box, fine * scores[inside].mean()

    def _search(self, frame: Array, known: Examples) -> Array:
        self._filter.predict()
        pose = self._filter.position
        size = np.exp(pose[2])
        doubt = np.minimum(np.sqrt(self._filter.covariance[:, 0, 0]), [size, size, 0.05])
        window = Window(frame, pose, self._corners + np.array([[-2], [2]]) * doubt[0] / size)
        own = np.flatnonzero(known.codes == 1)
        own = own[sample_indices(len(own), 400, self._random)]
        return window.align(known.looks[own], known.offsets[own], self._tolerance, pose, doubt)

    def _relit(self, window: Window, pose: Array) -> Examples:
        """Pixels of the object in new light: their color has changed, but their pattern has not."""
        last, was_inside, last_pose = self._last
        offsets = window.offsets(pose)
        places = last_pose[:2] + np.exp(last_pose[2]) * offsets
        interior = last.pick(ndimage.minimum_filter(was_inside, 5).ravel(), places, False)
        before = last.pick(last.looks, places, 0)
        is_changed = np.linalg.norm(window.looks - before, axis=1) > self._tolerance / 2
        kept = np.flatnonzero(interior & is_changed & window.same_pattern(before[:, 0]))
        kept = kept[sample_indices(len(kept), N_EXAMPLES // 2, self._random)]
        return Examples(window.looks[kept], offsets[kept], np.ones(len(kept), int))

    def _scores(self, window: Window, pose: Array, known: Examples) -> Array:
        pixels = Examples(window.looks, window.offsets(pose), np.full(len(window.looks), UNLABELED))
        fresh = sample_indices(len(window.looks), N_EXAMPLES, self._random)
        # What lies well off the object's shape is background, even if it has just come into view.
        gaps = KDTree(known.offsets[known.codes == 1]).query(pixels.offsets[fresh])[0]
        codes = np.where(gaps > MARGIN / 2, 0, UNLABELED)
        training = _join(known, Examples(pixels.looks[fresh], pixels.offsets[fresh], codes))
        model = MSSKSC(
            RBF(gamma=0.5),
            gamma1=0.3,
            gamma2=100,
            approximation="nystrom",
            rank=300,
            unlabeled=UNLABELED,
            random_state=self._random,
        )
        scores = model.fit(self._rows(training), training.codes).decision_function(
            self._rows(pixels)
        )
        # Far from all examples the sign of a score is chance: an obstacle that was never seen must
        # not pass for the object. So a pixel also needs object pixels of like color near its place.
        claimed, units = np.flatnonzero(scores > 0), [1.5 * self._tolerance] * 3 + [MARGIN] * 2
        own, asked = (np.hstack([p.looks[:, :3], p.offsets]) / units for p in (known, pixels))
        gaps = KDTree(own[known.codes == 1]).query(asked[claimed], distance_upper_bound=1)[0]
        scores[claimed[np.isinf(gaps)]] = -1
        return ndimage.gaussian_filter(scores.reshape(window.shape).clip(-1, 1), 0.7)

    def _rows(self, pixels: Examples) -> Array:
        return np.hstack([pixels.looks / self._tolerance, 2 * pixels.offsets])

    def _examples(self, window: Window, inside: Array, pose: Array) -> Examples:
        """As many pixels from the object, from right around it, and from anywhere off it."""
        around = ndimage.maximum_filter(inside, 3 + 2 * int(0.1 * np.sqrt(inside.sum())))
        groups = map(np.flatnonzero, (inside, around & ~inside, ~inside))
        chosen = np.hstack(
            [g[sample_indices(len(g), N_EXAMPLES // 3, self._random)] for g in groups]
        )
        codes = inside.ravel()[chosen].astype(int)
        return Examples(window.looks[chosen], window.offsets(pose)[chosen], codes)


def _join(*views: Examples) -> Examples:
    return Examples(*map(np.concatenate, zip(*views, strict=True)))


def _corners(offsets: Array) -> Array:
    return np.array([offsets.min(axis=0) - MARGIN, offsets.max(axis=0) + MARGIN])


def _without_specks(mask: Array) -> Array:
    parts = ndimage.label(mask)[0]
    areas = np.bincount(parts.ravel(), mask.ravel())
    return mask & (areas >= SPECK_SHARE * areas.max())[parts]
