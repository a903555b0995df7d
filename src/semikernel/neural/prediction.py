"""Running a trained network on all rows, a block at a time."""

from contextlib import nullcontext
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import nn

from semikernel.core.blocks import map_blocks
from semikernel.core.devices import device_memory
from semikernel.core.progress import track
from semikernel.core.types import Array, Matrix
from semikernel.neural.inputs import block_width, spans
from semikernel.neural.layers import KernelBlock, MaxoutBlock
from semikernel.neural.scaling import Scaler
from semikernel.neural.training import settings_lock


@device_memory()
def evaluate(network: nn.Module, scaler: Scaler, X: Matrix, damp: bool = False) -> Array:
    """The output of `network` for all rows of X; with `damp`, times each row's `familiarity`."""
    weight = next(network.parameters())
    blocks, outputs = spans(X.shape[0], scaler), []
    # While another thread trains, float32 products go to another library, which rounds otherwise.
    lock: Any = settings_lock if weight.dtype == torch.float32 else nullcontext()
    with lock, torch.no_grad(), np.errstate(under="ignore"):
        for span in track(blocks, "Running the network", len(blocks)):
            block = X[span]
            scaled = torch.from_numpy(scaler.transform(block)).to(weight).contiguous()
            output = network(scaled).cpu().numpy()
            outputs.append(output * scaler.familiarity(block)[:, None] if damp else output)
    return np.concatenate(outputs, dtype=np.float64)


def rough_scores(network: Any, scaler: Scaler, X: Matrix) -> Array:
    """What `evaluate` gives for a network of kernel blocks, in float32 and far faster.

    It runs in NumPy, whose products beat PyTorch's on many processors, over the block engine.
    """
    first, *later = map(_NumpyBlock, network.blocks)
    weights, bias = _floats(network.output.weight.T), _floats(network.output.bias)

    def scores(rows: Matrix) -> Array:
        h = first.activate(scaler.transform(rows).astype(np.float32) @ first.weights)
        for block in later:
            h = block.activate(h @ block.weights)
        return h @ weights + bias

    return map_blocks(scores, X, width=block_width(scaler))


class _NumpyBlock:
    """A kernel block's weights. A linear pooling is folded into them, which leaves one piece."""

    def __init__(self, block: KernelBlock) -> None:
        affine = torch.vstack([block.affine.weight.T, block.affine.bias])
        is_maxout = isinstance(block, MaxoutBlock)
        self.pieces = block.pieces if is_maxout else 1
        folded = affine if is_maxout else block.pool(affine.unflatten(1, (block.pieces, -1)))
        self.weights, self.bias = _floats(folded[:-1]), _floats(folded[-1])
        self.frequencies = _floats(block.fourier.frequencies.T)
        self.phases = _floats(block.fourier.phases)

    def activate(self, products: Array) -> Array:
        """The block's output, given its input times `weights`."""
        products += self.bias
        angles = reduce(np.maximum, np.hsplit(products, self.pieces)) @ self.frequencies
        angles += self.phases
        return np.cos(angles, out=angles)


def _floats(tensor: torch.Tensor) -> Array:
    return np.ascontiguousarray(tensor.numpy(force=True), np.float32)
