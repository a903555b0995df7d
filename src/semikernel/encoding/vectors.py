from semikernel.encoding.columns import EmbeddedColumn  # noqa: F401  # MOVED
from semikernel.encoding.columns.vectors import contents  # noqa: F401  # MOVED
