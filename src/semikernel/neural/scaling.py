"""From a user's rows or images to the inputs of a network."""

from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from semikernel.core.errors import InputError
from semikernel.core.outliers import InRangeScore, Winsorizer
from semikernel.core.rows import dense, sample_rows
from semikernel.core.scaling import Scale, summarize
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix

#: Statistics come from a sample of about this many entries.
SAMPLE_ENTRIES = 2**20
MIN_SAMPLE_ROWS = 100
#: The interquartile range of a standard normal.
NORMAL_IQR = 1.35
#: Only an outlier among pixels lies this many standard deviations from the mean.
MAX_PIXEL_Z = 30.0
IMAGE_SHAPES = "images are (n, height, width) or (n, height, width, channels)"


class Scaler(Storable):
    """Scales checked inputs. `shape_` is the shape of one scaled row."""

    _stored: ClassVar[tuple[str, ...]] = ("scale_", "shape_")

    scale_: Scale
    shape_: tuple[int, ...]

    def transform(self, X: Matrix) -> Array:
        raise NotImplementedError

    def familiarity(self, X: Matrix) -> Array:
        """1 for rows among the labeled ones, falling to 0 far from them."""
        return np.ones(X.shape[0])


class ColumnScaler(Scaler, tag="neural.ColumnScaler"):
    """Center each column on its median, divide by its spread, and pull in its tails by arcsinh.

    With `drop_constant`, columns that do not vary among the labeled rows are left out: nothing
    trains their weights, so they could only add noise.
    """

    _stored = ("familiarity_",)

    def __init__(self, drop_constant: bool = True) -> None:
        self.drop_constant = drop_constant

    def fit(self, X: Matrix, labeled: Array) -> Self:
        seen = X[labeled]
        ends = np.vstack([dense(end(axis=0)).ravel().astype(float) for end in (seen.min, seen.max)])
        varies = ends[1] > ends[0]
        kept = np.flatnonzero(varies | (not self.drop_constant or not varies.any()))
        summary = summarize(_sample(X, len(kept)), kept)
        ends = summary.winsorizer.bounded(ends[:, kept]) if summary.winsorizer else ends[:, kept]
        lower, median, upper = summary.quantiles([0.25, 0.5, 0.75])
        # A column that mostly holds one value has no quartiles to go by, and a tiny deviation.
        rare = np.maximum(summary.deviations(), (ends[1] - ends[0]) / 4)
        spread = np.where(upper > lower, (upper - lower) / NORMAL_IQR, _nonzero(rare))
        self.scale_ = Scale(kept, median, 2 * spread, np.full(len(kept), 2.0), summary.winsorizer)
        self.shape_ = (len(kept),)
        self.familiarity_ = box_familiarity(ends[0], ends[1], spread)
        return self

    def transform(self, X: Matrix) -> Array:
        return self.scale_(X).astype(np.float64)

    def split_sparse(self, X: Matrix) -> tuple[Array, sp.csr_array]:
        """`transform(X)` as the sum of one dense row, that of zeros, and a sparse matrix."""
        scale, zeros = self.scale_, self.transform(np.zeros((1, X.shape[1])))[0]
        rest = sp.csr_array(X[:, scale.columns], dtype=np.float64)
        rest.sum_duplicates()
        # The stored entries are scaled as one long row, each with the settings of its column.
        of, fences = rest.indices, scale.fences
        if fences:
            fenced = np.flatnonzero(np.isin(of, fences.columns))
            which = np.searchsorted(fences.columns, of[fenced])
            fences = Winsorizer(fenced, fences.limits[which], fences.fill[which])
        origin, limit = np.asarray(scale.origin)[of], np.broadcast_to(scale.limit, len(zeros))[of]
        long = Scale(np.arange(len(of)), origin, scale.knee[of], scale.gain[of], fences, limit)
        rest.data = long(rest.data[None])[0] - zeros[of]
        return zeros, rest

    def familiarity(self, X: Matrix) -> Array:
        rows, fences = dense(X[:, self.scale_.columns]), self.scale_.fences
        return self.familiarity_(fences(rows.astype(np.float64)) if fences else rows)


def box_familiarity(low: Array, high: Array, spread: Array) -> InRangeScore:
    """The distance from the box counts in the box's diagonals, on columns divided by `spread`."""
    familiarity = InRangeScore(max_overshoot=np.inf)
    familiarity.low_, familiarity.high_ = low, high
    familiarity.units_ = spread * _nonzero(np.linalg.norm((high - low) / spread))
    return familiarity


class ImageScaler(Scaler, tag="neural.ImageScaler"):
    """Standardize each channel, and put the channels first as PyTorch does."""

    def fit(self, X: Array) -> Self:
        if X.ndim > 4 or not X.size:
            raise InputError(f"X has shape {X.shape}, but {IMAGE_SHAPES}.")
        pixels = _with_channels(_sample(X, X[0].size))
        _, height, width, channels = pixels.shape
        if height in (1, 3) and channels > 4:
            raise InputError(
                f"X has shape {X.shape}, but {IMAGE_SHAPES}. "
                "If the channels come first, pass np.moveaxis(X, 1, -1)."
            )
        self.shape_ = (channels, height, width)
        self.scale_ = summarize(pixels.reshape(-1, channels)).z_scores(MAX_PIXEL_Z)
        return self

    def transform(self, X: Array) -> Array:
        images = _with_channels(X)
        if (shape := (images.shape[-1], *images.shape[1:-1])) != self.shape_:
            raise InputError(
                f"X has (channels, height, width) = {shape}, but the model was fitted "
                f"on {self.shape_}. Resize the images."
            )
        return np.moveaxis(self.scale_(images.reshape(-1, shape[0])).reshape(images.shape), -1, 1)


def _sample(X: Matrix, row_entries: int) -> Matrix:
    return sample_rows(X, max(SAMPLE_ENTRIES // row_entries, MIN_SAMPLE_ROWS))


def _with_channels(images: Array) -> Array:
    return images[..., None] if images.ndim == 3 else images


def _nonzero(spread: Array | np.floating) -> Array:
    return np.where(spread > 0, spread, 1.0)
