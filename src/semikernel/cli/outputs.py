from semikernel.workflow.outputs import check_outputs, table_output  # noqa: F401
