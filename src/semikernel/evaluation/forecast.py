from semikernel.evaluation.risk_control.forecast import NO_MODEL_YET  # noqa: F401  # MOVED
