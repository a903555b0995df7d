from semikernel.core.linalg import inner_products  # noqa: F401  # MOVED
from semikernel.core.linalg import squared_norms  # noqa: F401  # MOVED
from semikernel.core.linalg import total_variance  # noqa: F401  # MOVED
from semikernel.core.landmarks import nearest_center  # noqa: F401  # MOVED
