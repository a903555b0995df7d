"""The `approximation` parameter that solvers share."""

from typing import Literal, TypeAlias, get_args

from semikernel.core.errors import InputError
from semikernel.core.rows import refuse_exact
from semikernel.core.types import Rows, Seed
from semikernel.features.base import FeatureMap
from semikernel.features.fourier import RandomFourier
from semikernel.features.nystrom import Nystrom, Reduced
from semikernel.kernels import Kernel

Approximation: TypeAlias = Literal["auto", "exact", "nystrom", "reduced", "fourier"]


def resolve_approximation(approximation: str, n: int, exact_up_to: int = 2000) -> str:
    """What "auto" means for `n` rows; "exact" is refused where they are too many."""
    if approximation not in get_args(Approximation):
        raise InputError(
            f"approximation must be one of {get_args(Approximation)}; got {approximation!r}."
        )
    if approximation == "auto":
        return "exact" if n <= exact_up_to else "nystrom"
    if approximation == "exact":
        refuse_exact(n, 'approximation="nystrom"')
    return approximation


def make_feature_map(
    approximation: str,
    kernel: Kernel | None,
    rank: int,
    landmarks: str | Rows = "uniform",
    random_state: Seed = 0,
    stratify: bool = False,
) -> FeatureMap:
    """The unfitted feature map for "nystrom", "reduced" or "fourier"."""
    if approximation == "fourier":
        return RandomFourier(kernel, rank, random_state)
    feature_map = {"nystrom": Nystrom, "reduced": Reduced}[approximation]
    return feature_map(kernel, rank, landmarks, random_state, stratify)
