"""The spectral kernel of a neighbor graph."""

from copy import copy
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from semikernel.core.errors import InputError
from semikernel.core.linalg import unit_rows
from semikernel.core.rows import check_rows, n_rows, sample_rows
from semikernel.core.types import Array, Rows, Seed
from semikernel.graph.affinity import NeighborGraph
from semikernel.graph.spectrum import laplacian_spectrum
from semikernel.kernels.base import FeatureKernel

#: Eigenvalues are measured against the positive one of this rank.
REFERENCE_RANK = 60


class Spectral(FeatureKernel, tag="kernels.Spectral"):
    """The cosine between rows of D^(−½)·U·f(μ)^½, after centering over rows.

    (μ, U) are the smallest eigenpairs of the normalized Laplacian of a k-nearest graph on the
    distinct rows. A new row averages the features of its neighbors.

    Parameters
    ----------
    n_neighbors
        Neighbors of each row in the graph.
    rank
        Eigenvectors kept, besides one for each connected component.
    transfer
        f(μ): "power" is (μ + ε)^(−power), "heat" is exp(−μ/ε), and "step" is 1 up to ε.
    width
        ε, as a share of the 60th positive eigenvalue. Smaller values spread labels further.
    mutual
        Whether the graph favors mutual neighbors; see `NeighborGraph`.
    max_nodes
        With more rows than this, the graph is built on a sample and extended to the rest.

    Attributes
    ----------
    graph_ : NeighborGraph
    eigenvalues_ : ndarray of shape (r,)
    is_sampled_ : bool
        Whether the graph holds only a sample of the rows.
    """

    _stored = ("graph_", "eigenvalues_", "coordinates_", "is_sampled_")

    def __init__(
        self,
        n_neighbors: int = 10,
        rank: int = 200,
        transfer: Literal["power", "heat", "step"] = "power",
        width: float = 0.02,
        power: float = 2.0,
        mutual: bool = False,
        max_nodes: int = 100_000,
        random_state: Seed = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.rank = rank
        self.transfer = transfer
        self.width = width
        self.power = power
        self.mutual = mutual
        self.max_nodes = max_nodes
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any = None) -> Self:
        for name in ("n_neighbors", "rank", "max_nodes"):
            check_scalar(getattr(self, name), name, (int, np.integer), min_val=1)
        X = check_rows(self, X, reset=True)
        self.is_sampled_ = n_rows(X) > self.max_nodes
        X = sample_rows(X, self.max_nodes, self.random_state)
        self.graph_ = NeighborGraph(self.n_neighbors, self.mutual).fit(X)
        affinity = self.graph_.affinity_
        self.eigenvalues_, vectors = laplacian_spectrum(affinity, self.rank, self.random_state)
        vectors /= np.sqrt(affinity.sum(axis=1, dtype=vectors.dtype))[:, None]
        vectors -= vectors.mean(axis=0, dtype=np.float64).astype(vectors.dtype)
        self.coordinates_ = vectors
        return self

    def fit_embed(self, X: Rows) -> Array:
        self.fit(X)
        if self.is_sampled_:
            return self.embed(X)
        return self.node_features(self.graph_.nodes_).astype(np.float64)

    def embed(self, X: Rows) -> Array:
        check_is_fitted(self)
        weights = self.graph_.interpolation(super().embed(X))
        nodes = np.unique(weights.indices)
        return weights[:, nodes] @ self.node_features(nodes)

    @np.errstate(under="ignore")
    def node_features(self, nodes: Array | slice = slice(None)) -> Array:
        """The features of the graph's own nodes."""
        return unit_rows(self.coordinates_[nodes] * self._gains().astype(self.coordinates_.dtype))

    def with_transfer(self, **parameters: Any) -> Self:
        """A fitted copy with another `transfer`, `width` or `power`, sharing the eigenvectors."""
        return copy(self).set_params(**parameters)

    @property
    def unit_(self) -> float:
        """The eigenvalue that a `width` of 1 stands for."""
        positive = self.eigenvalues_[self.eigenvalues_ > 1e-6]
        return float(positive[:REFERENCE_RANK].max(initial=1e-6))

    def _gains(self) -> Array:
        """f(μ)^½, at most 1."""
        if not self.width > 0:
            raise InputError(f"width must be positive; got {self.width}.")
        values = self.eigenvalues_
        relative = values / (self.width * self.unit_)
        if self.transfer == "power":
            return (1 + relative) ** (-self.power / 2)
        if self.transfer == "heat":
            return np.exp(-relative / 2)
        if self.transfer == "step":
            return (relative <= 1) | (np.arange(len(values)) < 2)  # the first alone is constant
        raise InputError(f"transfer must be 'power', 'heat' or 'step'; got {self.transfer!r}.")
