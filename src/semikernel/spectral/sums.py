"""The mergeable sums behind the primal solver, and the precision in which to take them.

They are sums over rows of the unwhitened basis B, so those of blocks, partitions or batches add up
term by term. None depends on γ₁ or γ₂.

Sums in float32 take half the time, and each entry is off by about ε times its size. Whitening then
divides that by the variance 1/‖W column‖² that each landmark adds, which wide kernels and close
landmarks make tiny. So float32 is used only where it leaves enough digits.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from semikernel.core.blocks import sum_blocks
from semikernel.core.devices import namespace, to_device, to_host
from semikernel.core.labels import UNLABELED, sign_codes
from semikernel.core.rows import take
from semikernel.core.types import Array, Rows
from semikernel.features import Nystrom, RandomFourier
from semikernel.features.base import FeatureMap

#: A block on a device has up to this many times the entries of one on the host: 270 MB.
DEVICE_BLOCKS = 32

_EPSILON = float(np.finfo(np.float32).eps)
#: The error allowed in the whitened ΦᵀVΦ, whose eigenvalues lie between 0 and 1.
_GRAPH_BUDGET = 0.01
#: The error allowed in the system of the labeled rows, relative to its diagonal.
_LABEL_BUDGET = 0.1
#: Under this n·m², float64 costs no time that anyone would notice.
SMALL_WORK = 1e9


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
    # rows still applies, so float32 sums are as short as the precision assumes.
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


def graph_precision(features: FeatureMap, n: int) -> tuple[type[np.floating], int]:
    """The type in which to sum over all rows, and how many leading features that can serve.

    The others vary so little that the graph term hardly sees them, though the labels may.
    """
    if n * features.rank_**2 < SMALL_WORK:
        return np.float64, features.rank_
    if not isinstance(features, Nystrom):
        return np.float32, features.rank_
    typical, amplification = _scales(features)
    errors = _EPSILON * typical * amplification.cumsum()
    return np.float32, max(int(np.searchsorted(errors, _GRAPH_BUDGET)), 1)


def label_precision(features: FeatureMap, n_labeled: int, gamma2: float) -> type[np.floating]:
    """The type in which to sum over labeled rows."""
    if n_labeled * features.rank_**2 < SMALL_WORK or not isinstance(features, Nystrom):
        return np.float64
    typical, amplification = _scales(features)
    diagonal = 1 / gamma2 + n_labeled / features.rank_ / amplification
    errors = _EPSILON * n_labeled * typical**2 * amplification / diagonal
    return np.float32 if np.linalg.norm(errors) < _LABEL_BUDGET else np.float64


def _scales(features: Nystrom) -> tuple[float, Array]:
    """The mean kernel value, and the squared norm of each column of W."""
    assert features.whitening_ is not None
    values = features.kernel_.block(
        features.anchors_, take(features.anchors_, slice(None, None, 20))
    )
    return float(np.abs(values).mean()), np.square(features.whitening_).sum(axis=0) + 1e-300
