from semikernel.workflow.methods import Method  # noqa: F401
