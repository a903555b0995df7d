"""From scores to clusters."""

import warnings
from functools import partial
from typing import ClassVar, Literal, TypeAlias, get_args

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans
from sklearn.utils import check_scalar

from semikernel.core.errors import InputError
from semikernel.core.landmarks import nearest_center
from semikernel.core.linalg import unit_rows
from semikernel.core.rows import distinct_rows, draw_seed, sample_rows
from semikernel.core.types import Array, Rows, Seed
from semikernel.spectral.base import SpectralModel

Assignment: TypeAlias = Literal["kmeans", "sign"]


class SpectralClusterer(ClusterMixin, SpectralModel):
    """A model that gives a row the cluster whose entry in `codebook_` is nearest to its code."""

    _stored: ClassVar[tuple[str, ...]] = ("codebook_", "n_clusters_")

    n_clusters: int | None
    assignment: Assignment

    def predict(self, X: Rows) -> Array:
        """The cluster of each row."""
        return self._decision.read(
            self._new_rows(X), partial(assign, self.codebook_, self.assignment)
        )

    def project(self, X: Rows) -> Array:
        """The scores e(x), from which clusters are read."""
        return self._decision.read(self._new_rows(X))

    def _check_clustering(self) -> None:
        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", (int, np.integer), min_val=1)
        if self.assignment not in get_args(Assignment):
            raise InputError(f"assignment must be 'kmeans' or 'sign'; got {self.assignment!r}.")

    def _set_codebook(self, codebook: Array, X: Rows, wanted: int) -> None:
        self.codebook_, self.n_clusters_ = codebook, len(codebook)
        if len(codebook) < wanted:
            warnings.warn(
                f"Only {len(codebook)} rows have distinct codes, so there are {len(codebook)} "
                f"clusters and not {wanted}.",
                stacklevel=3,
            )
        self.labels_ = self._decision.read(X, partial(assign, codebook, self.assignment))


def encode(scores: Array, assignment: Assignment) -> Array:
    """The sign pattern of each row's scores, or their direction."""
    return np.where(scores > 0, 1.0, -1.0) if assignment == "sign" else unit_rows(scores)


def assign(codebook: Array, assignment: Assignment, scores: Array) -> Array:
    return nearest_center(encode(scores, assignment), codebook)


def make_codebook(
    scores: Array, n_clusters: int, assignment: Assignment, random_state: Seed, n_starts: int = 5
) -> Array:
    """The most frequent sign patterns, or the k-means centers of the directions."""
    codes = encode(sample_rows(scores, max(3000, 50 * n_clusters)), assignment)
    first, inverse = distinct_rows(codes.round(6))
    if assignment == "sign" or len(first) <= n_clusters:
        return codes[first[np.argsort(-np.bincount(inverse), kind="stable")[:n_clusters]]]
    kmeans = KMeans(n_clusters, n_init=n_starts, random_state=draw_seed(random_state))
    return kmeans.fit(codes).cluster_centers_
