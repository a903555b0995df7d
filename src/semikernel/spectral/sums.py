"""The mergeable sums behind the primal systems. None depends on γ₁ or γ₂.

They are sums over rows of the unwhitened basis B, so those of blocks, partitions or batches add up
term by term.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from semikernel.core.blocks import sum_blocks
from semikernel.core.devices import namespace, to_device, to_host
from semikernel.core.labels import UNLABELED, sign_codes
from semikernel.core.types import Array, Rows
from semikernel.features import RandomFourier
from semikernel.features.base import FeatureMap

#: A block on a device has up to this many times the entries of one on the host: 270 MB.
DEVICE_BLOCKS = 32


class GraphSums(NamedTuple):
    """BᵀVB, BᵀV1 and 1ᵀV1 over all rows, where V holds the inverse degrees."""

    gram: Array
    total: Array
    weight: Array


class LabelSums(NamedTuple):
    """BᵀB, Bᵀ1, 1ᵀ1, BᵀC and 1ᵀC over the labeled rows, where C holds the ±1 codes."""

    gram: Array
    total: Array
    weight: Array
    cross: Array
    balance: Array


def block_size(features: FeatureMap, X: Rows, device: Any) -> dict[str, Any]:
    """The block engine's `width` and `scale` for the basis at the rows X."""
    n_columns = 0 if sp.issparse(X) else math.prod(getattr(X, "shape", ())[1:])
    if device is None:  # a block that yields a large m×m sum must be long to be worth adding
        return {"width": max(features.rank_, n_columns), "scale": 1 + features.rank_ // 300}
    # A device holds two copies of the basis and three of the rows. The engine's cap on a block's
    # rows still applies, so float32 sums are as short as `precision` assumes.
    return {"width": math.ceil((2 * features.rank_ + 3 * n_columns) / DEVICE_BLOCKS), "scale": 1}


def graph_sums(features: FeatureMap, X: Rows, dtype: DTypeLike, device: Any = None) -> GraphSums:
    """Two passes: one for Φᵀ1, which gives the degrees Φ(Φᵀ1), and one for the sums."""

    functions = features.unwhitened()

    def column_sums(rows: Rows) -> tuple[Array]:
        basis = functions.basis(rows, dtype, device)
        return (to_host(namespace(basis).ones_like(basis[:, 0]) @ basis),)

    size = block_size(features, X, device)
    (total,) = sum_blocks(column_sums, X, **size)
    degree_weights = features.fold(features.whiten(total)).astype(dtype)
    # Random features leave noise in the degrees, and a row below it would outweigh all others.
    noise = np.sqrt(np.square(total).mean()) if isinstance(features, RandomFourier) else 0

    def terms(rows: Rows) -> tuple[Array, ...]:
        embedded = functions.kernel_.embed(rows)
        basis = functions.block(embedded, dtype, device)
        xp = namespace(basis)
        # An approximate degree can come out below k(x, x), or even negative.
        floor = positive(functions.kernel_.block_diag(embedded)).clip(2 * noise).astype(dtype)
        weights, floor = to_device((degree_weights, floor), device)
        roots = xp.maximum(basis @ weights, floor) ** -0.5
        basis *= roots[:, None]
        return tuple(map(to_host, (basis.T @ basis, roots @ basis, roots @ roots)))

    return GraphSums(*sum_blocks(terms, X, **size))


def label_sums(
    features: FeatureMap,
    X: Rows,
    codes: Array,
    n_classes: int,
    dtype: DTypeLike = np.float64,
    device: Any = None,
) -> LabelSums:
    """One pass over the labeled rows, of which there must be some."""

    functions = features.unwhitened()

    def terms(rows: Rows, codes: Array) -> tuple[Any, ...]:
        basis, targets = functions.basis(rows, dtype, device), sign_codes(codes, n_classes)
        with_ones = np.vstack([np.ones(len(codes)), targets.T]).astype(dtype)
        products = to_host(to_device(with_ones, device) @ basis)
        return to_host(basis.T @ basis), products[0], len(codes), products[1:].T, targets.sum(0)

    size = block_size(features, X, device)
    labeled = codes != UNLABELED
    return LabelSums(*sum_blocks(terms, X, codes, **size, where=labeled))


def positive(degrees: Array) -> Array:
    """Degrees that can divide. A row of degree 0 has no features, so any value serves."""
    return np.where(degrees > 0, degrees, 1)
