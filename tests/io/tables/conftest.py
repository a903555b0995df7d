import pytest

from semikernel.io.tables import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes from a file."""

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return read
