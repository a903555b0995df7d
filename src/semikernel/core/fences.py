from semikernel.core.outliers import Winsorizer as Fences  # noqa: F401  # MOVED
from semikernel.core.outliers import is_sentinel as is_stand_in  # noqa: F401  # MOVED
from semikernel.core.outliers import sentinel_limits as stand_in_limits  # noqa: F401  # MOVED
