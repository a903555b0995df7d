"""Kernels: fixed formulas, kernels that learn from unlabeled rows, and their combinations."""

from semikernel.kernels.bagged_cluster import BaggedCluster
from semikernel.kernels.base import Kernel, Product, Scaled, Sum
from semikernel.kernels.chi_squared import ChiSquared
from semikernel.kernels.conversions import center, distance_to_kernel, kernel_to_distance, normalize
from semikernel.kernels.custom import Custom
from semikernel.kernels.geodesic import Geodesic
from semikernel.kernels.laplacian import Laplacian
from semikernel.kernels.linear import Linear
from semikernel.kernels.neighborhood import Neighborhood
from semikernel.kernels.polynomial import Polynomial
from semikernel.kernels.precomputed import Precomputed
from semikernel.kernels.rbf import RBF
from semikernel.kernels.relevance import Additive, Weighted
from semikernel.kernels.spectral import Spectral
from semikernel.kernels.transformed import Transformed

__all__ = [
    "RBF",
    "Additive",
    "BaggedCluster",
    "ChiSquared",
    "Custom",
    "Geodesic",
    "Kernel",
    "Laplacian",
    "Linear",
    "Neighborhood",
    "Polynomial",
    "Precomputed",
    "Product",
    "Scaled",
    "Spectral",
    "Sum",
    "Transformed",
    "Weighted",
    "center",
    "distance_to_kernel",
    "kernel_to_distance",
    "normalize",
]
