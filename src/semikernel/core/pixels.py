from semikernel.core.images import to_rgb  # noqa: F401  # MOVED
from semikernel.core.images import value_range  # noqa: F401  # MOVED
