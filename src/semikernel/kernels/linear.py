"""The linear kernel."""

from semikernel.kernels.base import FeatureKernel


class Linear(FeatureKernel):
    """k(x, z) = xᵀz."""
