from semikernel.encoding.type_inference import row_counters  # noqa: F401  # MOVED
