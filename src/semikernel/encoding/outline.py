"""Telling numbers in another unit from numbers that have drifted, or that a filter has picked.

A change of unit keeps the shape of the values, moves them by a well-known factor, and mostly
changes the number of decimals. Drift and filters seldom do one of these, let alone two.
"""

import numpy as np

from semikernel.core.storable import Storable
from semikernel.core.types import Array

#: The shape of some numbers is known from this many.
MIN_NUMBERS = 20
#: A few cells are enough if they are all this many times beyond anything fitted.
FAR_FACTOR, MIN_FAR_NUMBERS = 30, 5
#: Powers of ten, and the factors between units of time.
_FACTORS = np.log([*(10.0 ** np.arange(1, 13)), 12, 24, 60, 365, 3600])
#: new = factor · old + offset, for the changes of unit that are smaller than `_FACTORS`.
_CONVERSIONS = {
    "kilograms and pounds": (2.2046, 0),
    "inches and centimeters": (2.54, 0),
    "meters and feet": (3.281, 0),
    "miles and kilometers": (1.609, 0),
    "Celsius and Fahrenheit": (1.8, 32),
    "Celsius and kelvin": (1, 273.15),
}
_DECIMALS = np.arange(-6, 7)


class Outline(Storable, tag="encoding.Outline"):
    """The extremes and quartiles of some numbers, and of their sizes but for 0.

    `decimals` is how many most of them have: -2 for hundreds, and None for more than six.
    """

    def __init__(self, values: list[float], sizes: list[float], decimals: int | None) -> None:
        self.values = values
        self.sizes = sizes
        self.decimals = decimals

    def widened(self, other: "Outline") -> "Outline":
        """This outline, with its extremes moved out to those of `other`."""
        values, sizes = (
            [min(own[0], more[0]), *own[1:4], max(own[4], more[4])]
            for own, more in [(self.values, other.values), (self.sizes, other.sizes)]
        )
        return Outline(values, sizes, self.decimals)

    def rescaling(self, numbers: Array) -> str | None:
        """How the numbers differ, if they are the outlined ones in another unit."""
        sizes = np.abs(numbers[numbers != 0])
        if len(sizes) < MIN_FAR_NUMBERS:
            return None
        n_beyond = np.count_nonzero((sizes < self.sizes[0]) | (sizes > self.sizes[4]))
        n_outside = np.count_nonzero((numbers < self.values[0]) | (numbers > self.values[4]))
        is_outside = n_outside >= 0.75 * len(numbers)
        # The smallest or largest rows of a file reach a little beyond those that were fitted.
        is_near = self.sizes[0] / 2 <= sizes.min() and sizes.max() <= 2 * self.sizes[4]
        if (is_near or n_beyond < 0.1 * len(sizes)) and not is_outside:
            return None
        new = outline(np.sort(numbers))
        found = f"its values are about {new.sizes[2]:.4g}, and were about {self.sizes[2]:.4g}"
        if self._is_multiple(new, len(sizes)):
            return found
        if not is_outside or len(sizes) < MIN_NUMBERS:
            return None
        # Logarithms and z-scores have another shape, but are far smaller and no longer rounded.
        is_finer = self.decimals is not None and new.decimals not in range(-6, self.decimals + 1)
        if is_finer and (numbers % 1).any() and new.sizes[2] < self.sizes[2] / FAR_FACTOR:
            return found
        names = self._conversion(new)
        return f"{found}, as between {names}" if names else None

    def _is_multiple(self, new: "Outline", n: int) -> bool:
        # A factor leaves the ratio of the quartiles alone. A shift or a filter does not.
        widths = np.log([self.sizes[3] / self.sizes[1], new.sizes[3] / new.sizes[1]])
        if widths[1] < widths[0] / 6:
            return False
        is_rounded_alike = self.decimals is not None and self.decimals == new.decimals
        is_rounded_anew = self.decimals != new.decimals
        is_far_below = new.sizes[4] < self.sizes[0] / FAR_FACTOR and is_rounded_anew
        if is_far_below or new.sizes[0] > FAR_FACTOR * self.sizes[4]:
            return True
        noise = 2 / n**0.5
        if n < MIN_NUMBERS or not _are_alike(widths[0], widths[1], 1.3 + 2 * noise):
            return False
        move = abs(np.log(new.sizes[2] / self.sizes[2]))
        is_known = np.abs(move - _FACTORS).min() < min(0.1 + widths[0] * (0.1 + noise), 0.5)
        is_large = move > np.log(FAR_FACTOR)
        if is_rounded_alike:
            return is_known and is_large
        return (is_known and (is_rounded_anew or widths[0] < 0.5)) or is_large

    def _conversion(self, new: "Outline") -> str | None:
        quartiles, spread = np.array(new.values[1:4]), self.values[3] - self.values[1]
        for names, (factor, offset) in _CONVERSIONS.items():
            for low, median, high in ((quartiles - offset) / factor, quartiles * factor + offset):
                if abs(median - self.values[2]) < spread / 3 and _are_alike(
                    spread, high - low, 1.3
                ):
                    return names
        return None


def outline(ordered: Array) -> Outline:
    """The outline of ascending numbers, which are not all 0."""
    if ordered[0] < 0:
        sizes = np.sort(np.abs(ordered[ordered != 0]))
    else:
        sizes = ordered[ordered.searchsorted(0, "right") :]
    shifted = 10.0 ** _DECIMALS[:, None] * sizes[:: len(sizes) // 40 + 1]
    is_whole = np.abs(shifted - shifted.round()) < np.minimum(1e-12 * shifted, 1e-3)
    fits = _DECIMALS[is_whole.sum(axis=1) >= 0.9 * shifted.shape[1]]
    five = [v[(len(v) - 1) * np.arange(5) // 4].tolist() for v in (ordered, sizes)]
    return Outline(five[0], five[1], int(fits[0]) if len(fits) else None)


def _are_alike(first: float, second: float, ratio: float) -> bool:
    return max(first, second) <= ratio * min(first, second) + 1e-9
