"""Scaled rows as tensors, in batches to train on."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from semikernel.core.blocks import block_slices
from semikernel.core.types import Array, Matrix
from semikernel.neural.scaling import Scaler

#: Training rows of up to this many entries (1 GB) are scaled once and stay on the device.
RESIDENT_ENTRIES = 2**28
#: Blocks of rows are sized as if they had at least this many columns, for the hidden layers.
HIDDEN_WIDTH = 1024


class Inputs:
    """The scaled `rows` of X on a device. Indexing counts within `rows`."""

    def __init__(self, scaler: Scaler, X: Matrix, rows: Array, device: torch.device) -> None:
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


def spans(n: int, scaler: Scaler) -> list[slice]:
    return block_slices(n, block_width(scaler))


def block_width(scaler: Scaler) -> int:
    entries = math.prod(scaler.shape_)
    is_image = len(scaler.shape_) > 1  # a convolution's output is far wider than its input
    return max(8 * entries if is_image else entries, HIDDEN_WIDTH)
