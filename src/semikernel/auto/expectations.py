from semikernel.auto.active.expectations import Expected  # noqa: F401, I001  # MOVED
from semikernel.auto.active.expectations import Finding  # noqa: F401  # MOVED
