"""The Laplacian kernel."""

import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist

from semikernel.core.types import Array, Matrix
from semikernel.kernels.exponential import PlainExponential


class Laplacian(PlainExponential, tag="kernels.Laplacian"):
    """k(x, z) = exp(−γ‖x − z‖₁).

    Parameters
    ----------
    gamma
        By default, 2 over the mean distance between fitted rows.

    Attributes
    ----------
    gamma_ : float
    """

    def _distances(self, A: Matrix, B: Matrix, dtype: DTypeLike) -> Array:
        if sp.issparse(A) or sp.issparse(B):
            from sklearn.metrics.pairwise import manhattan_distances

            return manhattan_distances(_own_matrix(A), _own_matrix(B))
        return cdist(A, B, "cityblock")


def _own_matrix(X: Matrix) -> sp.csr_matrix:
    """A copy with 32-bit indices: scikit-learn takes no others, and sorts them in place."""
    return sp.csr_matrix(X, copy=True).tocoo().tocsr()
