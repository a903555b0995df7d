"""What a user can say about a table file. This imports nothing numerical, so it loads at once."""

from dataclasses import dataclass

from semikernel.core.errors import InputError

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """What to assume about a file, where it should not be detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    #: Counted from 1, as a spreadsheet does.
    header_row: int | None = None
    sheet: str | None = None
    quotes: bool = True
    #: Whether rows that look like units, totals or notes are data too.
    all_rows: bool = False
    #: A column to expect. It tells the sheet and the header row from others. If it is a field of
    #: a record, as in review.topic, that is read as a column too.
    target: str | None = None
    #: The encoding of the file if it is not Unicode.
    code_page: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _NAMED_SEPARATORS.get(self.separator, self.separator)
            if len(separator.encode()) != 1 or separator in '"\r\n':
                raise InputError("`separator=` takes one character, such as ; or the word tab.")
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal=` takes a point or a comma, not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("`header_row=` counts from 1, as a spreadsheet does.")
        try:
            b"test".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, UnicodeError):
            raise InputError(f"{self.encoding!r} is no encoding. Try utf-8 or cp1252.") from None
