"""Decimal points and decimal commas. Only a cell such as 1,234 needs its file to tell which."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from semikernel.core.errors import InputError
from semikernel.encoding.cells import Cells, matches

_AFFIX = r"[^\d.,]{0,4}"
_EITHER = rf"^{_AFFIX}[1-9]\d{{0,2}}[.,]\d{{3}}{_AFFIX}$"


def detect_decimal(rows: Sequence[Sequence[str]], separator: str, name: str) -> str:
    cells = pa.array([cell for row in rows for cell in row if "," in cell or "." in cell], "str")
    either = matches(cells, _EITHER)
    votes = {
        mark: (matches(cells, rf"^{_AFFIX}[\d{other} ]*[{mark}]\d+{_AFFIX}$") & ~either).sum()
        for mark, other in (".,", ",.")
    }
    if votes[","] > votes["."]:
        return ","
    doubtful = [
        cell for cell in cells.filter(either).to_pylist() if separator == ";" or "," in cell
    ]
    if doubtful and separator != "," and not votes["."]:
        raise InputError(
            f"{name} has numbers such as {doubtful[0]}, whose mark may be for decimals or for "
            "thousands. Pass --decimal . or --decimal ,"
        )
    return "."


def with_decimal_point(cells: Cells) -> Cells:
    """Rewrite the numbers of a file with decimal commas: 1.234,5 becomes 1234.5."""
    for mark, number, replacement in [
        (".", r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?", ""),
        (",", r"\d*,\d+([eE][+-]?\d+)?", "."),
    ]:
        if pc.any(pc.match_substring(cells, mark)).as_py():
            is_number = pc.match_substring_regex(cells, f"^{_AFFIX}{number}{_AFFIX}$")
            cells = pc.if_else(is_number, pc.replace_substring(cells, mark, replacement), cells)
    return cells
