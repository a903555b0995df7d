"""Finding rows again by their content, after a table was sorted, filtered or saved anew."""

from semikernel.labeling.matching.blocking import is_row_counter
from semikernel.labeling.matching.comparison import paired_columns
from semikernel.labeling.matching.matcher import (
    ABSENT,
    Chunks,
    Content,
    Match,
    assign,
    match_rows,
    row_digests,
)

__all__ = [
    "ABSENT",
    "Chunks",
    "Content",
    "Match",
    "assign",
    "is_row_counter",
    "match_rows",
    "paired_columns",
    "row_digests",
]
