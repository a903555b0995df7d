from semikernel.core.outliers import InRangeScore as Familiarity  # noqa: F401  # MOVED
