from semikernel.encoding.leakage import without_leaks  # noqa: F401  # MOVED
