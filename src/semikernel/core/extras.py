from semikernel.core.errors import needs_extra  # noqa: F401  # MOVED
