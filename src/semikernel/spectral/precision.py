"""Where float32 sums, which take half the time, leave enough digits.

Each entry of such a sum is off by about ε times its size. Whitening then divides that by the
variance 1/‖W column‖² that each landmark adds, which wide kernels and close landmarks make tiny.
"""

import numpy as np

from semikernel.core.rows import take
from semikernel.core.types import Array
from semikernel.features import Nystrom
from semikernel.features.base import FeatureMap

_EPSILON = float(np.finfo(np.float32).eps)
#: The error allowed in the whitened ΦᵀVΦ, whose eigenvalues lie between 0 and 1.
_GRAPH_BUDGET = 0.01
#: The error allowed in the system of the labeled rows, relative to its diagonal.
_LABEL_BUDGET = 0.1
#: Under this n·m², float64 costs no time that anyone would notice.
SMALL_WORK = 1e9


def graph_precision(features: FeatureMap, n: int) -> tuple[type[np.floating], int]:
    """The type in which to sum over all rows, and how many leading features that can serve.

    The others vary so little that the graph term hardly sees them, though the labels may.
    """
    if n * features.rank_**2 < SMALL_WORK:
        return np.float64, features.rank_
    if not isinstance(features, Nystrom):
        return np.float32, features.rank_
    typical, amplification = _scales(features)
    errors = _EPSILON * typical * amplification.cumsum()
    return np.float32, max(int(np.searchsorted(errors, _GRAPH_BUDGET)), 1)


def label_precision(features: FeatureMap, n_labeled: int, gamma2: float) -> type[np.floating]:
    """The type in which to sum over labeled rows."""
    if n_labeled * features.rank_**2 < SMALL_WORK or not isinstance(features, Nystrom):
        return np.float64
    typical, amplification = _scales(features)
    diagonal = 1 / gamma2 + n_labeled / features.rank_ / amplification
    errors = _EPSILON * n_labeled * typical**2 * amplification / diagonal
    return np.float32 if np.linalg.norm(errors) < _LABEL_BUDGET else np.float64


def _scales(features: Nystrom) -> tuple[float, Array]:
    """The mean kernel value, and the squared norm of each column of W."""
    assert features.whitening_ is not None
    values = features.kernel_.block(
        features.anchors_, take(features.anchors_, slice(None, None, 20))
    )
    return float(np.abs(values).mean()), np.square(features.whitening_).sum(axis=0) + 1e-300
