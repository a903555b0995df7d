"""The part of a frame around an object, and where in it the object's pixels fit best.

A pose is (row, column, log size), where size is the root of the object's area. An offset is a
place measured from the pose's center, in units of its size.
"""

from functools import partial
from itertools import product

import numpy as np
from scipy import ndimage

from semikernel.core.types import Array
from semikernel.vision.regions import perceptual
from semikernel.vision.scaling import shrink

#: A window is shrunk to at most this many pixels.
WINDOW_PIXELS = 12_000
#: Two patches show one pattern if their lightness correlates above this.
MIN_CORRELATION = 0.7
#: The search for a pose halves its grid this often.
N_REFINEMENTS = 6
#: What a pose loses for lying far from the predicted one, against the share of pixels that match.
PRIOR_WEIGHT = 0.01


class Window:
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
