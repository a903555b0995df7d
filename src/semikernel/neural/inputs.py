"""From a user's rows or images to a network's inputs: scaled, in batches, and augmented."""

import math
from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from semikernel.core.blocks import block_slices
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

#: Training rows of up to this many entries (1 GB) are scaled once and stay on the device.
RESIDENT_ENTRIES = 2**28
#: Blocks of rows are sized as if they had at least this many columns, for the hidden layers.
HIDDEN_WIDTH = 1024
#: An image moves by up to this share of its height and width.
MAX_SHIFT = 0.1


class InputScaler(Storable):
    """Scales checked inputs. `shape_` is the shape of one scaled row."""

    _stored: ClassVar[tuple[str, ...]] = ("scale_", "shape_")

    scale_: Scale
    shape_: tuple[int, ...]

    def transform(self, X: Matrix) -> Array:
        raise NotImplementedError

    def in_range(self, X: Matrix) -> Array:
        """1 for rows among the labeled ones, falling to 0 far from them."""
        return np.ones(X.shape[0])


class ColumnScaler(InputScaler, tag="neural.ColumnScaler"):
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
        self.familiarity_ = in_range_score(ends[0], ends[1], spread)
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

    def in_range(self, X: Matrix) -> Array:
        rows, fences = dense(X[:, self.scale_.columns]), self.scale_.fences
        return self.familiarity_(fences(rows.astype(np.float64)) if fences else rows)


def in_range_score(low: Array, high: Array, spread: Array) -> InRangeScore:
    """The distance from the box counts in the box's diagonals, on columns divided by `spread`."""
    score = InRangeScore(max_overshoot=np.inf)
    score.low_, score.high_ = low, high
    score.units_ = spread * _nonzero(np.linalg.norm((high - low) / spread))
    return score


class ImageScaler(InputScaler, tag="neural.ImageScaler"):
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


class ScaledInputs:
    """The scaled `rows` of X on a device. Indexing counts within `rows`."""

    def __init__(self, scaler: InputScaler, X: Matrix, rows: Array, device: torch.device) -> None:
        self._scaler, self._X, self._rows, self._device = scaler, X, rows, device
        self._resident = None
        if len(rows) * math.prod(scaler.shape_) <= RESIDENT_ENTRIES:
            self._resident = torch.empty(
                len(rows), *scaler.shape_, dtype=torch.float, device=device
            )
            for span in spans(len(rows), scaler):
                self._resident[span] = self._scaled(rows[span])

    def __getitem__(self, index: Tensor) -> Tensor:
        if self._resident is None:
            return self._scaled(self._rows[index.cpu().numpy()])
        return self._resident.index_select(0, index)

    def _scaled(self, rows: Array) -> Tensor:
        scaled = torch.from_numpy(self._scaler.transform(self._X[rows]))
        return scaled.float().contiguous().to(self._device)


def batches(n: int, size: int, device: torch.device) -> Iterator[Tensor]:
    """Endless passes over the numbers 0 to n−1, each shuffled and cut into even batches."""
    while True:
        yield from torch.randperm(n, device=device).tensor_split(math.ceil(n / size))


def spans(n: int, scaler: InputScaler) -> list[slice]:
    return block_slices(n, block_width(scaler))


def block_width(scaler: InputScaler) -> int:
    entries = math.prod(scaler.shape_)
    is_image = len(scaler.shape_) > 1  # a convolution's output is far wider than its input
    return max(8 * entries if is_image else entries, HIDDEN_WIDTH)


def augment_images(images: Tensor, mirror: bool) -> Tensor:
    """Shift each of the (n, channels, height, width) images at random; `mirror` flips half."""
    n, _, height, width = images.shape

    def shifted(side: int) -> Tensor:
        reach = int(MAX_SHIFT * side)
        shifts = torch.randint(-reach, reach + 1, (n, 1), device=images.device)
        return (torch.arange(side, device=images.device) + shifts).clamp(0, side - 1)

    rows, columns = shifted(height), shifted(width)
    if mirror:
        columns = columns.where(torch.rand(n, 1, device=images.device) < 0.5, columns.flip(1))
    each = torch.arange(n, device=images.device)[:, None, None]
    return images[each, :, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2).contiguous()
