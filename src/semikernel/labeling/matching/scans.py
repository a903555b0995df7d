from semikernel.labeling.matching import is_row_counter  # noqa: F401  # MOVED
