from semikernel.auto.active.expectations import Finding  # noqa: F401  # MOVED
from semikernel.auto.active.finding import find  # noqa: F401  # MOVED
