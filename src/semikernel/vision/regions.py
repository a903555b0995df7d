"""Superpixels, which stand in for the pixels, and the kernel between them."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.special import expit
from skimage.color import rgb2lab
from skimage.segmentation import watershed

from semikernel.core.errors import InputError
from semikernel.core.labels import UNLABELED
from semikernel.core.landmarks import kmeans_centers, nearest_center
from semikernel.core.types import Array, Seed
from semikernel.kernels import ChiSquared

N_CELLS = 700
MAX_REGIONS = 4000
N_COLORS = 24
#: Images whose colors spread less than this, in Lab units, are brought up to it.
_MIN_CONTRAST = 15
_COLOR_WEIGHT = 0.02
_LEAK = 1e-5


class Regions(NamedTuple):
    #: The region of each pixel.
    map: Array
    #: The code of the mark in each region, or UNLABELED.
    codes: Array
    #: The kernel matrix between regions.
    kernel: Array


def perceptual(image: Array) -> Array:
    """Lab colors with lightness at half weight, since it changes within an object."""
    return rgb2lab(image.astype(np.float32) / 255) * np.array([1, 2, 2], np.float32)


def contrast(colors: Array) -> float:
    """The root mean square distance of the colors from their mean."""
    return float(np.linalg.norm(colors.reshape(-1, 3)[::7].std(axis=0)))


def slope(colors: Array) -> Array:
    """How steeply the color changes at each pixel."""
    slopes = ndimage.gaussian_gradient_magnitude(colors, 1, axes=(0, 1))
    return np.sqrt(np.einsum("ijk,ijk->ij", slopes, slopes))


def find_regions(image: Array, codes: Array, random_state: Seed) -> Regions:
    """Cut an RGB image into regions, none of which holds two different `codes` of marks."""
    colors = perceptual(image)
    colors *= max(1, _MIN_CONTRAST / max(contrast(colors), 0.1))
    gradient = slope(colors)
    seeds, region_codes = _seeds(gradient, codes)
    index = watershed(gradient, seeds, compactness=0.02) - 1
    histograms = _histograms(colors, index, random_state)
    likeness = ChiSquared(gamma=1).fit(histograms)(histograms)
    # Likeness in color reaches the parts that edges cut off from all marks.
    kernel = _connection(_ties(index, gradient, likeness)) + _COLOR_WEIGHT * likeness
    return Regions(index, region_codes, kernel)


def _seeds(gradient: Array, codes: Array) -> tuple[Array, Array]:
    """Numbered seeds and their codes: each mark in a cell of a grid, or else its calmest spot."""
    step = max(int(np.ceil(np.sqrt(gradient.size / N_CELLS))), 5)  # wider than a blurred edge
    n_down, n_across = (-(-side // step) for side in gradient.shape)
    padded = np.full((n_down * step, n_across * step), np.inf)
    padded[: gradient.shape[0], : gradient.shape[1]] = gradient
    off_center = np.linspace(-1, 1, step) ** 4
    cells = padded.reshape(n_down, step, n_across, step).swapaxes(1, 2)
    calmest = (cells + off_center + off_center[:, None]).reshape(-1, step**2).argmin(axis=1)

    rows, columns = np.nonzero(codes != UNLABELED)
    marked_cells = rows // step * n_across + columns // step
    pairs, numbers = np.unique(
        codes[rows, columns] * len(calmest) + marked_cells, return_inverse=True
    )
    free = np.setdiff1d(np.arange(len(calmest)), marked_cells)
    if len(pairs) + len(free) > MAX_REGIONS:
        raise InputError("The marks are mixed all over the image. Paint solid strokes or dots.")
    seeds = np.zeros(gradient.shape, np.int32)
    seeds[rows, columns] = 1 + numbers
    spots = np.divmod(free, n_across) * np.array(step) + np.divmod(calmest[free], step)
    seeds[tuple(spots)] = 1 + len(pairs) + np.arange(len(free))
    return seeds, np.concatenate([pairs // len(calmest), np.full(len(free), UNLABELED)])


def _histograms(colors: Array, index: Array, random_state: Seed) -> Array:
    """Each region's share of each palette color. Close colors share their pixels."""
    pixels = colors.reshape(-1, 3)
    palette = kmeans_centers(pixels, N_COLORS, random_state)
    bins = index.ravel() * len(palette) + nearest_center(pixels, palette)
    counts = np.bincount(bins, minlength=(index.max() + 1) * len(palette)).reshape(-1, len(palette))
    sharing = np.exp(-cdist(palette, palette, "sqeuclidean") / 200)
    histograms = counts @ (sharing / sharing.sum(axis=1, keepdims=True))
    return (histograms / histograms.sum(axis=1, keepdims=True)).round(3)


def _ties(index: Array, gradient: Array, likeness: Array) -> sp.csr_array:
    """The length of the border between each two regions, discounted if it looks like an edge."""
    n = len(likeness)
    pairs, slopes = [], []
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        border = index[first] != index[second]
        sides = np.sort([index[first][border], index[second][border]], axis=0)
        pairs.append(sides[0] * n + sides[1])
        slopes.append(np.maximum(gradient[first][border], gradient[second][border]))
    borders, which, lengths = np.unique(np.hstack(pairs), return_inverse=True, return_counts=True)
    i, j = np.divmod(borders, n)
    steepness = np.bincount(which, np.hstack(slopes)) / lengths
    texture = np.bincount(index.ravel(), np.log1p(gradient).ravel()) / np.bincount(index.ravel())
    # An edge is steep for the texture beside it, and has other colors on either side.
    edge = 5 * np.log(steepness + 0.3) - 4 * np.minimum(texture[i], texture[j])
    edge -= 3 * np.log(likeness[i, j])
    ties = sp.csr_array((lengths * expit(np.quantile(edge, 0.15) - edge), (i, j)), shape=(n, n))
    return ties + ties.T


def _connection(ties: sp.csr_array) -> Array:
    """(L + ε)⁻¹ for the Laplacian L of the ties, scaled to a unit diagonal.

    It is near 1 between regions that no edge separates, and near 0 across a closed edge.
    """
    degrees = ties.sum(axis=1)
    system = np.diag(degrees + _LEAK * (degrees.mean() or 1)) - ties
    inverse = scipy.linalg.inv(system, overwrite_a=True, check_finite=False)
    scale = np.diag(inverse) ** -0.5
    return np.abs(inverse) * scale * scale[:, None]  # only rounding makes an entry negative
