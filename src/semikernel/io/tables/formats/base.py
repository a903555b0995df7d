"""What a file format consists of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from semikernel.cells import Cells
from semikernel.io.tables.input_file import InputFile
from semikernel.io.tables.output import Added
from semikernel.io.tables.table import Table, TableFile


class Writer:
    """Writes the chunks of a table to `file`, one after the other.

    `output_header` and `in_file_order` give a subclass the names and the rows to write.

    Parameters
    ----------
    suffix
        The ending of the file's name.
    like
        What `file` holds already, if rows are appended. They then follow its style.
    """

    def __init__(self, file: BinaryIO, suffix: str = "", like: TableFile | None = None) -> None:
        self.file = file
        self.suffix = suffix
        self.like = like

    def write(self, table: Table, added: Added) -> None:
        """Write the rows of `table`, with the `added` columns after their own.

        Chunks have the same columns, but each has its own dictionary for a column of categories.
        """
        raise NotImplementedError

    def close(self, is_complete: bool) -> None:
        """Called last, also after an error. It leaves `file` open."""

    @staticmethod
    def check(table: Table, n_rows: int) -> None:
        """Refuse, before the work, `n_rows` like those of `table` if they cannot be written."""

    @staticmethod
    def escape(cells: Cells, source: TableFile) -> Cells:
        """New cells for a column of `source`, as they may safely stand among its own."""
        return cells


@dataclass(frozen=True)
class Format:
    """A file format. Inputs are known by their content, and outputs by their name."""

    #: Its reader passes this to the `TableFile`, by which its writer knows cells of its own kind.
    name: str
    #: Whether a file is of this format, judged by its `start` or its `head`.
    recognizes: Callable[[InputFile], bool]
    #: The rows of a file, in chunks that fit in memory. Arrow cannot select from its view types, so
    #: pass typed cells through `encoding.frames.without_views`.
    read: Callable[[InputFile], Iterable[Table]]
    writer: type[Writer] = Writer
    #: The endings under which it is written. The first is the default. With none, it is only read,
    #: and its rows are written as CSV by default.
    suffixes: tuple[str, ...] = ()
    #: The endings under which it is only read.
    input_suffixes: tuple[str, ...] = ()
    #: Whether each chunk is flushed as whole lines, so that a file can grow or be gzipped.
    is_line_by_line: bool = False
    #: Whether a file in a guessed encoding is written back in it, which returns every cell's bytes.
    keeps_encoding: bool = False
    #: What a file may hold besides its cells, and would lose if an output replaced it.
    other_contents: str = ""
