"""The bagged cluster kernel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from semikernel.core.errors import InputError
from semikernel.core.landmarks import kmeans_centers, nearest_center
from semikernel.core.rows import check_rows, draw_seed
from semikernel.core.types import Array, Rows, Seed
from semikernel.kernels.base import Composite, Kernel
from semikernel.kernels.custom import fresh_kernel
from semikernel.kernels.precomputed import Precomputed
from semikernel.kernels.rbf import RBF


class BaggedCluster(Composite, tag="kernels.BaggedCluster"):
    """The base kernel times the share of k-means runs that put x and z in one cluster.

    A new row takes the nearest center in each run.

    Parameters
    ----------
    kernel
        The base kernel; `RBF()` by default.
    n_clusters
        Clusters in each run, or a range (fewest, most) that the runs span.
    n_runs
        Number of randomly started runs.

    Attributes
    ----------
    centers_ : list of ndarray
        The centers of each run.
    """

    _stored = ("centers_",)

    def __init__(
        self,
        kernel: Kernel | None = None,
        n_clusters: int | tuple[int, int] = (2, 20),
        n_runs: int = 10,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.n_clusters = n_clusters
        self.n_runs = n_runs
        self.random_state = random_state

    def _given_parts(self) -> Sequence[Kernel]:
        return (fresh_kernel(self.kernel, RBF()),)

    def fit(self, X: Rows, y: Any = None) -> Self:
        check_scalar(self.n_runs, "n_runs", (int, np.integer), min_val=1)
        fewest, most = np.broadcast_to(self.n_clusters, 2)
        check_scalar(fewest, "n_clusters", np.integer, min_val=1)
        if any(isinstance(part, Precomputed) for part in self.get_params().values()):
            raise InputError("BaggedCluster runs k-means on rows, so it cannot use Precomputed.")
        rows = check_rows(self, X, reset=True)
        random = check_random_state(self.random_state)
        sizes = np.geomspace(fewest, most, self.n_runs).round().astype(int)
        self.centers_ = [kmeans_centers(rows, size, draw_seed(random)) for size in sizes]
        return super().fit(X, y)

    def embed(self, X: Rows) -> Rows:
        check_is_fitted(self)
        return *super().embed(X), self._clusters(X)

    def block(self, A: Rows, B: Rows, dtype: DTypeLike = np.float64) -> Array:
        values = self.parts[0].block(A[0], B[0], dtype)
        together = np.zeros(values.shape, np.min_scalar_type(len(self.centers_)))
        for a, b in zip(A[1].T, np.ascontiguousarray(B[1].T), strict=True):
            together += a[:, None] == b
        values *= together
        values /= len(self.centers_)
        return values

    def block_diag(self, A: Rows) -> Array:
        return self.parts[0].block_diag(A[0])

    def _clusters(self, X: Rows) -> Array:
        X = check_rows(self, X, reset=False, dtype=np.float64)
        clusters = [nearest_center(X, centers) for centers in self.centers_]
        return np.column_stack(clusters).astype(np.min_scalar_type(max(map(len, self.centers_))))
