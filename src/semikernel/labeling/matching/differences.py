from semikernel.labeling.matching import paired_columns  # noqa: F401  # MOVED
