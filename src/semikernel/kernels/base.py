"""The kernel interface, and the sums, products and multiples that its operators make."""

from collections.abc import Callable, Sequence
from copy import copy
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.base import clone
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.metaestimators import available_if

from semikernel.core.blocks import map_blocks
from semikernel.core.errors import InputError
from semikernel.core.estimators import any_rows, record_columns
from semikernel.core.linalg import inner_products, squared_norms
from semikernel.core.rows import check_rows, n_rows
from semikernel.core.storable import Storable
from semikernel.core.types import Array, Matrix, Rows


class Kernel(Storable):
    """A positive semi-definite similarity k(x, z), which may learn from unlabeled rows.

    Kernels combine with `+` and `*`, and with non-negative weights. Except for `Weighted` and
    `Additive`, they take the columns as they are, so standardize those that have different units.

    A subclass splits its work in two. `embed` does all that depends on one row, such as a
    projection or a neighbor search. `block` and `block_diag` compare embedded rows.

    Examples
    --------
    >>> from semikernel.kernels import RBF, Linear
    >>> X = [[0.0], [1.0]]
    >>> (2 * RBF(gamma=1) + Linear()).fit(X)(X).round(2)
    array([[2.  , 0.74],
           [0.74, 3.  ]])
    """

    __array_ufunc__ = None  # a NumPy scalar on the left then defers to __rmul__

    @property
    def learns_from_labels(self) -> bool:
        """Whether `fit` reads `y`. Learners then pass it their labels."""
        return False

    @property
    def is_nonnegative(self) -> bool:
        """Whether k(x, z) ≥ 0 for all rows, as methods that use degrees require."""
        return False

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Learn from the rows of X. `y` is ignored unless the kernel `learns_from_labels`."""
        check_rows(self, X, reset=True)
        return self

    def embed(self, X: Rows) -> Rows:
        """Check X and prepare each row for `block`: a matrix, or a tuple of row-aligned ones."""
        return check_rows(self, X, reset=False, dtype=np.float64)

    def fit_embed(self, X: Rows) -> Rows:
        """`fit`, then `embed` the same rows. `Spectral` does that without a second search."""
        return self.fit(X).embed(X)

    @available_if(lambda kernel: hasattr(kernel, "transform"))
    def fit_transform(self: Any, X: Rows, y: Any = None) -> Matrix:
        """`fit`, then the features of the same rows."""
        return self.fit(X, y).transform(X)

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        """The kernel between embedded rows, as a new array. float32 trades digits for speed."""
        raise NotImplementedError

    def block_diag(self, A: Rows) -> Array:
        """k(a, a) for embedded rows."""
        raise NotImplementedError

    def gram(self, A: Rows, B: Rows) -> Array:
        """`block` for many embedded rows, in threads."""
        return map_blocks(lambda rows: self.block(rows, B), A, width=n_rows(B))

    def __call__(self, X: Rows, Z: Rows = None) -> Array:
        """The matrix of k(x, z), of shape (len(X), len(Z)). Z defaults to X."""
        A = self.embed(X)
        return self.gram(A, A if Z is None or Z is X else self.embed(Z))

    def diag(self, X: Rows) -> Array:
        """k(x, x) for each row."""
        return self.block_diag(self.embed(X))

    def dot(self, X: Rows, B: Rows, weights: Array) -> Array:
        """k(X, Z) @ weights for B = embed(Z), a block of X at a time."""
        expand = self.expansion(B, weights)
        return map_blocks(lambda rows: expand(self.embed(rows)), any_rows(X), width=len(weights))

    def expansion(self, B: Rows, weights: Array) -> Callable[[Rows], Array]:
        """The function from embedded rows A to `block(A, B) @ weights`."""
        return lambda A: self.block(A, B) @ weights

    def freeze(self) -> "FrozenKernel":
        """A copy that stays fitted: for `SVC(kernel=...)`, or to share among learners and folds."""
        return FrozenKernel(copy(self))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self, "transform"):
            tags.transformer_tags = TransformerTags()
        return tags

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: Any) -> "Kernel":
        return self if other == 0 else NotImplemented  # the start of sum()

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(self, float(other)) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__


class FeatureKernel(Kernel):
    """A kernel φ(x)ᵀφ(z) whose `embed` is its finite feature map φ."""

    def transform(self, X: Rows) -> Matrix:
        """The features φ(x) of each row."""
        return self.embed(X)

    def fit_transform(self, X: Rows, y: Any = None) -> Matrix:
        """`fit`, then the features of the same rows."""
        return self.fit(X, y).embed(X) if self.learns_from_labels else self.fit_embed(X)

    def block(self, A: Matrix, B: Matrix, dtype: DTypeLike = np.float64) -> Array:
        return inner_products(A, B).astype(dtype, copy=False)

    def block_diag(self, A: Matrix) -> Array:
        return squared_norms(A)

    def expansion(self, B: Matrix, weights: Array) -> Callable[[Matrix], Array]:
        by_feature = B.T @ weights
        return lambda A: A @ by_feature


class FrozenKernel(Kernel, tag="kernels.FrozenKernel"):
    """A fitted kernel that `fit` and `clone` leave as it is. `Kernel.freeze` makes one."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def is_nonnegative(self) -> bool:
        return self.kernel.is_nonnegative

    def fit(self, X: Rows, y: Any = None) -> Self:
        return self

    def embed(self, X: Rows) -> Rows:
        return self.kernel.embed(X)

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        return self.kernel.block(A, B, dtype)

    def block_diag(self, A: Rows) -> Array:
        return self.kernel.block_diag(A)

    @available_if(lambda frozen: hasattr(frozen.kernel, "transform"))
    def transform(self: Any, X: Rows) -> Matrix:
        return self.kernel.transform(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"kernel": self.kernel}  # its own parameters can no longer be searched

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"{self.kernel!r}.freeze()"


class Composite(Kernel):
    """A kernel made of others. `fit` fits copies of them; until then it uses them as they are."""

    _stored = ("parts_",)

    def _given_parts(self) -> Sequence[Kernel]:
        raise NotImplementedError

    @property
    def parts(self) -> Sequence[Kernel]:
        return getattr(self, "parts_", None) or self._given_parts()

    @property
    def is_nonnegative(self) -> bool:
        return all(part.is_nonnegative for part in self.parts)

    @property
    def learns_from_labels(self) -> bool:
        return any(part.learns_from_labels for part in self._given_parts())

    def fit(self, X: Rows, y: Any = None) -> Self:
        X = record_columns(self, X)
        self.parts_ = [clone(part).fit(X, y) for part in self._given_parts()]
        return self

    def embed(self, X: Rows) -> Rows:
        return tuple(part.embed(X) for part in self.parts)


def parts_have_features(kernel: Composite) -> bool:
    return all(hasattr(part, "transform") for part in kernel.parts)


class _Pair(Composite):
    _combine: ClassVar[np.ufunc]

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        self.k2 = k2

    def _given_parts(self) -> Sequence[Kernel]:
        return self.k1, self.k2

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        first, second = (k.block(a, b, dtype) for k, a, b in zip(self.parts, A, B, strict=True))
        return self._combine(first, second, out=first)

    def block_diag(self, A: Rows) -> Array:
        return self._combine(*(k.block_diag(a) for k, a in zip(self.parts, A, strict=True)))


class Sum(_Pair, tag="kernels.Sum"):
    """k₁(x, z) + k₂(x, z), written `k1 + k2`."""

    _combine = np.add

    def expansion(self, B: Rows, weights: Array) -> Callable[[Rows], Array]:
        first, second = (k.expansion(b, weights) for k, b in zip(self.parts, B, strict=True))
        return lambda A: first(A[0]) + second(A[1])

    @available_if(parts_have_features)
    def transform(self, X: Rows) -> Matrix:
        features = [part.transform(X) for part in self.parts]
        if any(map(sp.issparse, features)):
            return sp.hstack([sp.csr_array(part) for part in features], format="csr")
        return np.hstack(features)

    def __repr__(self) -> str:
        return f"({self.k1!r} + {self.k2!r})"


class Product(_Pair, tag="kernels.Product"):
    """k₁(x, z)·k₂(x, z), written `k1 * k2`."""

    _combine = np.multiply

    def __repr__(self) -> str:
        return f"{self.k1!r} * {self.k2!r}"


class Scaled(Composite, tag="kernels.Scaled"):
    """weight·k(x, z), written `weight * kernel`."""

    def __init__(self, kernel: Kernel, weight: float = 1.0) -> None:
        self.kernel = kernel
        self.weight = weight

    def _given_parts(self) -> Sequence[Kernel]:
        if not self.weight >= 0:
            raise InputError(f"A kernel's weight must be at least 0; got {self.weight}.")
        return (self.kernel,)

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        return float(self.weight) * self.parts[0].block(A[0], B[0], dtype)

    def block_diag(self, A: Rows) -> Array:
        return self.weight * self.parts[0].block_diag(A[0])

    @available_if(parts_have_features)
    def transform(self, X: Rows) -> Matrix:
        return self.weight**0.5 * self.parts[0].transform(X)

    def __repr__(self) -> str:
        return f"{self.weight:g} * {self.kernel!r}"
