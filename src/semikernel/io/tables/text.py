from semikernel.io.tables.input_file import CODE_PAGES  # noqa: F401  # MOVED
