"""The linear kernel."""

from sklearn.utils import Tags

from semikernel.kernels.base import FeatureKernel


class Linear(FeatureKernel, tag="kernels.Linear"):
    """k(x, z) = xᵀz."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
