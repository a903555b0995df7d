from semikernel.neural.inputs import in_range_score as box_familiarity  # noqa: F401  # MOVED
