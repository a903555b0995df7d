"""Following one object: a Kalman filter says where, and MSS-KSC says which pixels.

A pose is (row, column, log size), where size is the root of the object's area. An offset is a
place measured from the pose's center, in units of its size.
"""

from collections import deque
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from semikernel.core.labels import UNLABELED
from semikernel.core.rows import sample_indices
from semikernel.core.types import Array
from semikernel.kernels import RBF
from semikernel.spectral import MSSKSC
from semikernel.vision.regions import contrast, perceptual
from semikernel.vision.resampling import follow_edges, shrink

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
#: A window is shrunk to at most this many pixels.
WINDOW_PIXELS = 12_000
#: Two patches show one pattern if their lightness correlates above this.
MIN_CORRELATION = 0.7
#: The search for a pose halves its grid this often.
N_REFINEMENTS = 6
#: What a pose loses for lying far from the predicted one, against the share of pixels that match.
PRIOR_WEIGHT = 0.01


class KalmanFilter:
    """Positions that move at a nearly constant velocity, each on its own axis.

    `speed` and `acceleration` are standard deviations, a step: of the unknown first velocity,
    and of its random changes. The first position is taken as exact.
    """

    def __init__(self, position: Array, speed: Array, acceleration: Array) -> None:
        self.state = np.stack([position, np.zeros(len(position))], axis=1)
        self.covariance = np.multiply.outer(speed**2, [[0.0, 0.0], [0.0, 1.0]])
        self._disturbance = np.multiply.outer(acceleration**2, [[0.25, 0.5], [0.5, 1.0]])

    @property
    def position(self) -> Array:
        return self.state[:, 0].copy()

    def predict(self) -> None:
        """Move on by one step."""
        step = np.array([[1.0, 1.0], [0.0, 1.0]])
        self.state = self.state @ step.T
        self.covariance = step @ self.covariance @ step.T + self._disturbance

    def correct(self, measured: Array, error: Array) -> None:
        """Take in a measured position, whose error has the standard deviation `error`."""
        shared = self.covariance[:, 0]
        gain = shared / (shared[:, 0] + error**2)[:, None]
        self.state += gain * (measured - self.position)[:, None]
        self.covariance -= gain[:, :, None] * shared[:, None, :]


class SearchWindow:
    """The pixels between two corner offsets from a pose, shrunk.

    Attributes
    ----------
    box : the slices of the frame that it covers. At least one pixel is in them.
    image : the shrunken pixels
    looks : for each of those, in a row, its color and that of its surroundings
    places : for each of those, its place in the frame
    """

    def __init__(self, frame: Array, pose: Array, corners: Array) -> None:
        size, shape = np.exp(pose[2]), np.array(frame.shape[:2])
        start = (pose[:2] + size * corners[0] - 2).clip(0, shape - 1).astype(int)
        stop = (pose[:2] + size * corners[1] + 3).clip(start + 1, shape).astype(int)
        self.box = tuple(map(slice, start, stop))
        self.image = shrink(frame[self.box], WINDOW_PIXELS)
        self.shape = self.image.shape[:2]
        self._start, self._steps = start, (stop - start) / self.shape
        self.places = start + (np.indices(self.shape).reshape(2, -1).T + 0.5) * self._steps
        colors = perceptual(self.image)
        surroundings = ndimage.gaussian_filter(colors, 0.04 * size / self._steps, axes=(0, 1))
        self.looks = np.dstack([colors, surroundings]).reshape(-1, 6)

    def offsets(self, pose: Array) -> Array:
        return (self.places - pose[:2]) / np.exp(pose[2])

    def area(self, inside: Array) -> float:
        """How many pixels of the frame a mask of this window covers."""
        return float(inside.sum() * self._steps.prod())

    def pick(self, values: Array, places: Array, outside: float) -> Array:
        """Those `values`, one a pixel, that lie at `places` in the frame, or else `outside`."""
        spots = np.floor((places - self._start) / self._steps).astype(int)
        picked = values[np.ravel_multi_index(tuple(spots.T), self.shape, mode="clip").T]
        picked[((spots < 0) | (spots >= self.shape)).any(axis=-1)] = outside
        return picked

    def same_pattern(self, lightness: Array) -> Array:
        """Where light and dark vary from pixel to pixel as in `lightness`, at any exposure."""
        own, other = self.looks[:, 0].reshape(self.shape), lightness.reshape(self.shape)
        mean = partial(ndimage.uniform_filter, size=9)

        def covariance(first: Array, second: Array) -> Array:
            return mean(first * second) - mean(first) * mean(second)

        spread = np.sqrt((covariance(own, own) + 1) * (covariance(other, other) + 1))
        return (covariance(own, other) > MIN_CORRELATION * spread).ravel()

    def align(
        self, looks: Array, offsets: Array, tolerance: float, pose: Array, doubt: Array
    ) -> Array:
        """The pose near `pose` at which most of an object's pixels find their looks again.

        `doubt` is the standard deviation of `pose`. A pixel that finds nothing costs the same
        everywhere, so a hidden part pulls in no direction.
        """
        best, size = pose, np.exp(pose[2])
        reach = max(2.5 * doubt[0], 0.2 * size)
        count = int(np.ceil(reach / (0.15 * size)))
        grid = np.array([*product(range(-count, count + 1), range(-count, count + 1), [0])])
        steps = np.array([reach / count, reach / count, 0.08])
        for _ in range(N_REFINEMENTS):
            poses = best + grid * steps
            places = poses[:, None, :2] + np.exp(poses[:, None, 2:]) * offsets
            misfits = np.square(self.pick(self.looks, places, np.inf) - looks).sum(axis=2)
            matches = np.exp(-misfits / (2 * tolerance**2))
            # A plain object fits within itself at any smaller size, unless larger counts for more.
            fit = matches.mean(axis=1) * np.exp(poses[:, 2] - pose[2])
            surprise = np.log1p(np.square((poses - pose) / doubt).sum(axis=1))
            best = poses[np.argmax(fit - PRIOR_WEIGHT * surprise)]
            grid, steps = np.array([*product([-1, 0, 1], repeat=3)]), steps / 2
        return best


class PixelExamples(NamedTuple):
    """Pixels of a `SearchWindow`, with the code 1 on the object and 0 off it."""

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
        window = SearchWindow(frame, pose, self._corners)
        self._tolerance = max(contrast(window.looks[:, :3]), 0.1) / 2
        cover = shrink(mask[window.box].astype(np.float32), WINDOW_PIXELS)
        inside = cover >= cover.max() / 2
        self._marked = self._examples(window, inside, pose)
        self._last = window, inside, pose
        self._recent: deque[PixelExamples] = deque(maxlen=N_VIEWS)

    def find(self, frame: Array) -> tuple[tuple[slice, ...], Array] | None:
        """A box in the next frame, with a positive score on the object; None if that is hidden."""
        known = _join(self._marked, *self._recent)
        pose = self._search(frame, known) if self._moves else self._filter.position
        window = SearchWindow(frame, pose, self._corners)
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

    def _search(self, frame: Array, known: PixelExamples) -> Array:
        self._filter.predict()
        pose = self._filter.position
        size = np.exp(pose[2])
        doubt = np.minimum(np.sqrt(self._filter.covariance[:, 0, 0]), [size, size, 0.05])
        window = SearchWindow(frame, pose, self._corners + np.array([[-2], [2]]) * doubt[0] / size)
        own = np.flatnonzero(known.codes == 1)
        own = own[sample_indices(len(own), 400, self._random)]
        return window.align(known.looks[own], known.offsets[own], self._tolerance, pose, doubt)

    def _relit(self, window: SearchWindow, pose: Array) -> PixelExamples:
        """Pixels of the object in new light: their color has changed, but their pattern has not."""
        last, was_inside, last_pose = self._last
        offsets = window.offsets(pose)
        places = last_pose[:2] + np.exp(last_pose[2]) * offsets
        interior = last.pick(ndimage.minimum_filter(was_inside, 5).ravel(), places, False)
        before = last.pick(last.looks, places, 0)
        is_changed = np.linalg.norm(window.looks - before, axis=1) > self._tolerance / 2
        kept = np.flatnonzero(interior & is_changed & window.same_pattern(before[:, 0]))
        kept = kept[sample_indices(len(kept), N_EXAMPLES // 2, self._random)]
        return PixelExamples(window.looks[kept], offsets[kept], np.ones(len(kept), int))

    def _scores(self, window: SearchWindow, pose: Array, known: PixelExamples) -> Array:
        pixels = PixelExamples(
            window.looks, window.offsets(pose), np.full(len(window.looks), UNLABELED)
        )
        fresh = sample_indices(len(window.looks), N_EXAMPLES, self._random)
        # What lies well off the object's shape is background, even if it has just come into view.
        gaps = KDTree(known.offsets[known.codes == 1]).query(pixels.offsets[fresh])[0]
        codes = np.where(gaps > MARGIN / 2, 0, UNLABELED)
        training = _join(known, PixelExamples(pixels.looks[fresh], pixels.offsets[fresh], codes))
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

    def _rows(self, pixels: PixelExamples) -> Array:
        return np.hstack([pixels.looks / self._tolerance, 2 * pixels.offsets])

    def _examples(self, window: SearchWindow, inside: Array, pose: Array) -> PixelExamples:
        """As many pixels from the object, from right around it, and from anywhere off it."""
        around = ndimage.maximum_filter(inside, 3 + 2 * int(0.1 * np.sqrt(inside.sum())))
        groups = map(np.flatnonzero, (inside, around & ~inside, ~inside))
        chosen = np.hstack(
            [g[sample_indices(len(g), N_EXAMPLES // 3, self._random)] for g in groups]
        )
        codes = inside.ravel()[chosen].astype(int)
        return PixelExamples(window.looks[chosen], window.offsets(pose)[chosen], codes)


def _join(*views: PixelExamples) -> PixelExamples:
    return PixelExamples(*map(np.concatenate, zip(*views, strict=True)))


def _corners(offsets: Array) -> Array:
    return np.array([offsets.min(axis=0) - MARGIN, offsets.max(axis=0) + MARGIN])


def _without_specks(mask: Array) -> Array:
    parts = ndimage.label(mask)[0]
    areas = np.bincount(parts.ravel(), mask.ravel())
    return mask & (areas >= SPECK_SHARE * areas.max())[parts]
