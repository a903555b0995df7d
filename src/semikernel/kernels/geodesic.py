"""The geodesic kernel."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from semikernel.core.blocks import block_slices, map_blocks
from semikernel.core.errors import InputError, check_positive
from semikernel.core.linalg import leading_eigenpairs
from semikernel.core.rows import (
    MAX_EXACT_ROWS,
    check_rows,
    distinct_rows,
    n_rows,
    refuse_exact,
    sample_indices,
    sample_rows,
)
from semikernel.core.types import Array, Rows, Seed
from semikernel.graph.paths import PathGraph, extend_paths
from semikernel.kernels.base import FeatureKernel
from semikernel.kernels.conversions import center
from semikernel.kernels.exponential import gamma_for


class Geodesic(FeatureKernel, tag="kernels.Geodesic"):
    """exp(−γ·G²) or −½·J·G²·J for shortest paths G over a neighbor graph, less its negative part.

    A new row enters the graph through whichever neighbor gives the shortest path. Separate
    components are joined at their closest pairs, by edges longer than any path within one.

    Parameters
    ----------
    n_neighbors
        Neighbors of each row in the graph.
    radius
        If given, rows within this distance are neighbors instead. A ball that holds more than
        1,024 rows is refused.
    power
        Each edge counts as its length to this power. Above 1, paths keep to dense regions.
    form
        "rbf" is exp(−γ·G²); "centered" is −½·J·G²·J, as in Isomap.
    gamma
        For "rbf"; by default, 2 over the mean of G².
    cutoff
        Positive eigenvalues under this share of the most negative one go too: they are noise of
        the same origin, which new rows magnify. With 0, exactly the negative part is dropped.
    n_components
        Keep at most this many features.
    approximation
        "exact" finds the paths among all rows, and "nystrom" only those from `rank` landmarks.
        "auto" is exact up to 4·`rank` distinct rows.
    max_nodes
        With more rows than this, the graph is built on a sample and extended to the rest.

    Attributes
    ----------
    negative_share_ : float
        The size of the repair: the share of Σ|eigenvalue| that was negative.
    n_connected_components_ : int
        Components of the graph before they were joined.
    approximation_ : str
    is_sampled_ : bool
    """

    _stored = (
        *("graph_", "paths_", "gamma_", "projection_", "offset_", "negative_share_"),
        *("n_connected_components_", "approximation_", "is_sampled_"),
    )

    def __init__(
        self,
        n_neighbors: int = 6,
        *,
        radius: float | None = None,
        power: float = 1.0,
        form: Literal["rbf", "centered"] = "rbf",
        gamma: float | None = None,
        cutoff: float = 0.1,
        n_components: int | None = None,
        approximation: Literal["auto", "exact", "nystrom"] = "auto",
        rank: int = 250,
        max_nodes: int = 20_000,
        random_state: Seed = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.power = power
        self.form = form
        self.gamma = gamma
        self.cutoff = cutoff
        self.n_components = n_components
        self.approximation = approximation
        self.rank = rank
        self.max_nodes = max_nodes
        self.random_state = random_state

    @np.errstate(under="ignore")
    def fit(self, X: Rows, y: Any = None) -> Self:
        self._check_parameters()
        X = check_rows(self, X, reset=True)
        if self.approximation == "exact":
            refuse_exact(n_rows(X), 'approximation="nystrom"')
        self.is_sampled_ = n_rows(X) > self.max_nodes
        X = sample_rows(X, self.max_nodes, self.random_state).astype(np.float64)
        self.graph_ = PathGraph(self.n_neighbors, self.radius, self.power)
        components = self.graph_.fit(X[distinct_rows(X)[0]]).components_
        self.n_connected_components_ = int(components.max()) + 1
        landmarks = self._choose_landmarks(components)
        self.paths_ = self.graph_.from_nodes(landmarks)
        self._factor(self.paths_[landmarks])
        return self

    def embed(self, X: Rows) -> Array:
        return map_blocks(self._features, *self._entrances(X), width=4 * self.paths_.shape[1])

    def distances(self, X: Rows, Z: Rows = None) -> Array:
        """Shortest paths through the graph, of shape (len(X), len(Z)). Z defaults to X.

        They are exact whatever the `approximation`, and suit `metric="precomputed"`.
        """
        if n_rows(X) * n_rows(X if Z is None else Z) > MAX_EXACT_ROWS**2:
            raise InputError("There are too many pairs of rows. Pass fewer, or use transform.")
        if Z is not None and n_rows(Z) > n_rows(X):
            return self.distances(Z, X).T  # each row of Z costs a search
        entrances = self._entrances(X)
        lengths, nodes = entrances if Z is None else self._entrances(Z)
        distances = np.empty((n_rows(X), len(nodes)))
        for span in block_slices(len(nodes), len(self.paths_)):
            sources, positions = np.unique(nodes[span], return_inverse=True)
            paths = extend_paths(self.graph_.from_nodes(sources).T, lengths[span], positions)
            distances[:, span] = extend_paths(np.ascontiguousarray(paths.T), *entrances)
        if Z is None:
            np.fill_diagonal(distances, 0)
        return distances

    def _entrances(self, X: Rows) -> tuple[Array, Array]:
        check_is_fitted(self)
        return self.graph_.entrances(super().embed(X))

    def _features(self, lengths: Array, nodes: Array) -> Array:
        similarities = self._similarities(extend_paths(self.paths_, lengths, nodes))
        return (similarities - self.offset_) @ self.projection_

    def _similarities(self, paths: Array) -> Array:
        exponents = -self.gamma_ * np.square(paths)
        return np.exp(exponents) if self.form == "rbf" else exponents

    def _choose_landmarks(self, components: Array) -> Array:
        n = len(components)
        if self.approximation == "exact" or (self.approximation == "auto" and n <= 4 * self.rank):
            self.approximation_ = "exact"
            return np.arange(n)
        self.approximation_ = "nystrom"
        uniform = sample_indices(n, self.rank, self.random_state)
        first = np.unique(components, return_index=True)[1]
        missed = np.delete(first, components[uniform])  # small components need a landmark too
        return np.union1d(uniform, sample_rows(missed, self.rank, self.random_state))

    def _factor(self, paths: Array) -> None:
        is_rbf = self.form == "rbf"
        self.gamma_ = (self.gamma or gamma_for(np.square(paths))) if is_rbf else 0.5
        gram = self._similarities(paths)
        self.offset_ = np.zeros(len(gram)) if is_rbf else gram.mean(axis=0)
        values, vectors = leading_eigenpairs(gram if is_rbf else center(gram))
        self.negative_share_ = float(np.abs(values[values < 0]).sum() / (np.abs(values).sum() or 1))
        floor = max(1e-9 * values[0], -self.cutoff * values[-1])
        kept = np.flatnonzero(values > floor)[: self.n_components]
        self.projection_ = np.ascontiguousarray(vectors[:, kept] / np.sqrt(values[kept]))
        if not len(kept):  # all rows are equal
            self.projection_ = np.zeros((len(gram), 1))

    def _check_parameters(self) -> None:
        check_positive("gamma", self.gamma)
        for name in ("n_neighbors", "rank", "max_nodes", "n_components"):
            if name != "n_components" or self.n_components is not None:
                check_scalar(getattr(self, name), name, (int, np.integer), min_val=1)
        if not self.power >= 1:
            raise InputError(f"power must be at least 1; got {self.power}.")
        if self.radius is not None and not self.radius > 0:
            raise InputError(f"radius must be positive; got {self.radius}.")
        if self.form not in ("centered", "rbf"):
            raise InputError(f"form must be 'centered' or 'rbf'; got {self.form!r}.")
        if self.approximation not in ("auto", "exact", "nystrom"):
            raise InputError(
                f"approximation must be 'auto', 'exact' or 'nystrom'; got {self.approximation!r}."
            )
