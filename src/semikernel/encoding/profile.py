from semikernel.encoding.drift import RowProfile  # noqa: F401  # MOVED
