from semikernel.encoding.type_inference import likely_label_columns  # noqa: F401  # MOVED
