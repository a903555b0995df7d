from semikernel.cells import DateOrder as Order  # noqa: F401  # MOVED
from semikernel.cells import to_days  # noqa: F401  # MOVED
from semikernel.encoding.columns import DateColumn  # noqa: F401  # MOVED
