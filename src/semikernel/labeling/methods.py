from semikernel.workflow.labeling import METHODS  # noqa: F401  # MOVED
