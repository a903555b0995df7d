from semikernel.cells import find_decimal  # noqa: F401  # MOVED
