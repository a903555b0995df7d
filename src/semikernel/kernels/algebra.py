"""Sums, products and multiples of kernels."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from semikernel.core.errors import InputError
from semikernel.core.estimators import record_columns
from semikernel.core.types import Array, Matrix, Rows
from semikernel.kernels.base import Kernel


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

    def fit_embed(self, X: Rows) -> Rows:
        X = record_columns(self, X)
        self.parts_ = [clone(part) for part in self._given_parts()]
        return tuple(part.fit_embed(X) for part in self.parts_)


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
