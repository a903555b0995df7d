"""From a user's rows or images to the inputs of a network."""

from typing import Self

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.rows import dense, sample_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: Statistics come from a sample of about this many entries.
SAMPLE_ENTRIES = 2**20
MIN_SAMPLE_ROWS = 100
#: The interquartile range of a standard normal.
NORMAL_IQR = 1.35
IMAGE_SHAPES = "images are (n, height, width) or (n, height, width, channels)"


class Scaler(Storable):
    """Scales checked inputs. `shape_` is the shape of one scaled row."""

    _stored = ("center_", "scale_", "shape_")

    center_: Array
    scale_: Array
    shape_: tuple[int, ...]

    def transform(self, X: Matrix) -> Array:
        raise NotImplementedError

    def familiarity(self, X: Matrix) -> Array:
        """1 for rows among the labeled ones, falling to 0 far from them."""
        return np.ones(X.shape[0])


class ColumnScaler(Scaler):
    """Center each column on its median, divide by its spread, and pull in its tails by arcsinh.

    With `drop_constant`, columns that do not vary among the labeled rows are left out: nothing
    trains their weights, so they could only add noise.
    """

    _stored = ("columns_", "lowest_", "highest_")

    def __init__(self, drop_constant: bool = True) -> None:
        self.drop_constant = drop_constant

    def fit(self, X: Matrix, labeled: Array) -> Self:
        seen = X[labeled]
        lowest, highest = (dense(end(axis=0)).ravel().astype(float) for end in (seen.min, seen.max))
        varies = highest > lowest
        kept = np.flatnonzero(varies) if self.drop_constant and varies.any() else range(len(varies))
        self.columns_, self.shape_ = np.asarray(kept), (len(kept),)
        self.lowest_, self.highest_ = lowest[kept], highest[kept]

        sample = self._kept(_sample(X, len(kept)))
        lower, self.center_, upper = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        # A column that mostly holds one value has no quartiles to go by, and a tiny deviation.
        rare = np.maximum(sample.std(axis=0), (self.highest_ - self.lowest_) / 4)
        self.scale_ = np.where(upper > lower, (upper - lower) / NORMAL_IQR, _nonzero(rare))
        return self

    def transform(self, X: Matrix) -> Array:
        return 2 * np.arcsinh((self._kept(X) - self.center_) / (2 * self.scale_))

    def familiarity(self, X: Matrix) -> Array:
        """1 / (1 + d²), where d is the distance from the labeled rows' box, in its diagonals."""
        X = self._kept(X)
        outside = (X - X.clip(self.lowest_, self.highest_)) / self.scale_
        diagonal = np.linalg.norm((self.highest_ - self.lowest_) / self.scale_)
        return 1 / (1 + np.square(outside).sum(axis=1) / _nonzero(diagonal) ** 2)

    def _kept(self, X: Matrix) -> Array:
        return dense(X[:, self.columns_]).astype(np.float64, copy=False)


class ImageScaler(Scaler):
    """Standardize each channel, and put the channels first as PyTorch does."""

    def fit(self, X: Array) -> Self:
        if X.ndim > 4 or not X.size:
            raise InputError(f"X has shape {X.shape}, but {IMAGE_SHAPES}.")
        pixels = _with_channels(_sample(X, X[0].size)).astype(np.float64)
        _, height, width, channels = pixels.shape
        if height in (1, 3) and channels > 4:
            raise InputError(
                f"X has shape {X.shape}, but {IMAGE_SHAPES}. "
                "If the channels come first, pass np.moveaxis(X, 1, -1)."
            )
        self.shape_ = (channels, height, width)
        self.center_, self.scale_ = pixels.mean((0, 1, 2)), _nonzero(pixels.std((0, 1, 2)))
        return self

    def transform(self, X: Array) -> Array:
        images = np.moveaxis(_with_channels(X), -1, 1)
        if images.shape[1:] != self.shape_:
            raise InputError(
                f"X has (channels, height, width) = {images.shape[1:]}, but the model was fitted "
                f"on {self.shape_}. Resize the images."
            )
        return (images - self.center_[:, None, None]) / self.scale_[:, None, None]


def _sample(X: Matrix, row_entries: int) -> Matrix:
    return sample_rows(X, max(SAMPLE_ENTRIES // row_entries, MIN_SAMPLE_ROWS))


def _with_channels(images: Array) -> Array:
    return images[..., None] if images.ndim == 3 else images


def _nonzero(spread: Array | np.floating) -> Array:
    return np.where(spread > 0, spread, 1.0)
