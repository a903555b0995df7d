from semikernel.core.deferred import Deferred  # noqa: F401  # MOVED
