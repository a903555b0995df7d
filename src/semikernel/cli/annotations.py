from semikernel.workflow.columns import without_annotations  # noqa: F401
