"""Running a trained network on all rows, a block at a time."""

from contextlib import nullcontext
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import DTypeLike
from torch import nn

from semikernel.core.blocks import map_blocks
from semikernel.core.devices import device_memory
from semikernel.core.progress import track
from semikernel.core.types import Array, Matrix
from semikernel.neural.inputs import HIDDEN_WIDTH, InputScaler, block_width, spans
from semikernel.neural.layers import KernelBlock, MaxoutBlock
from semikernel.neural.training import settings_lock


@device_memory()
def evaluate(network: nn.Module, scaler: InputScaler, X: Matrix, damp: bool = False) -> Array:
    """The output of `network` for all rows of X; with `damp`, times each row's `in_range`."""
    weight = next(network.parameters())
    blocks, outputs = spans(X.shape[0], scaler), []
    # While another thread trains, float32 products go to another library, which rounds otherwise.
    lock: Any = settings_lock if weight.dtype == torch.float32 else nullcontext()
    with lock, torch.no_grad(), np.errstate(under="ignore"):
        for span in track(blocks, "Running the network", len(blocks)):
            block = X[span]
            scaled = torch.from_numpy(scaler.transform(block)).to(weight).contiguous()
            output = network(scaled).cpu().numpy()
            outputs.append(output * scaler.in_range(block)[:, None] if damp else output)
    return np.concatenate(outputs, dtype=np.float64)


def numpy_scores(network: Any, scaler: Any, X: Matrix, dtype: DTypeLike) -> Array:
    """What `evaluate` gives for a classifier without a front end, but faster.

    NumPy's products beat PyTorch's on many processors, and sparse rows stay sparse.
    """
    first, *later = (_NumpyBlock(block, dtype) for block in network.blocks)
    weights, bias = _array(network.output.weight.T, dtype), _array(network.output.bias, dtype)

    def scores(rows: Matrix) -> Array:
        if sp.issparse(rows):
            zeros, rest = (part.astype(dtype) for part in scaler.split_sparse(rows))
            h = first.activate(rest @ first.weights + zeros @ first.weights)
        else:
            h = first.activate(scaler.scale_(rows).astype(dtype, copy=False) @ first.weights)
        for block in later:
            h = block.activate(h @ block.weights)
        return h @ weights + bias

    return map_blocks(scores, X, width=HIDDEN_WIDTH if sp.issparse(X) else block_width(scaler))


class _NumpyBlock:
    """A kernel block's weights. A linear pooling is folded into them, which leaves one piece."""

    def __init__(self, block: KernelBlock, dtype: DTypeLike) -> None:
        affine = torch.vstack([block.affine.weight.T, block.affine.bias])
        is_maxout = isinstance(block, MaxoutBlock)
        self.pieces = block.pieces if is_maxout else 1
        folded = affine if is_maxout else block.pool(affine.unflatten(1, (block.pieces, -1)))
        self.weights, self.bias = _array(folded[:-1], dtype), _array(folded[-1], dtype)
        self.frequencies = _array(block.fourier.frequencies.T, dtype)
        self.phases = _array(block.fourier.phases, dtype)

    def activate(self, products: Array) -> Array:
        """The block's output, given its input times `weights`."""
        products += self.bias
        angles = reduce(np.maximum, np.hsplit(products, self.pieces)) @ self.frequencies
        angles += self.phases
        return np.cos(angles, out=angles)


def _array(tensor: torch.Tensor, dtype: DTypeLike) -> Array:
    return np.ascontiguousarray(tensor.numpy(force=True), dtype)
