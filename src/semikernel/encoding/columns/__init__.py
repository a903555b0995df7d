"""The encoders of single columns, one for each way to read a column."""

from semikernel.encoding.columns.base import ColumnEncoder
from semikernel.encoding.columns.categories import (
    CategoryColumn,
    CodeColumn,
    NumberLevels,
    UnitLevels,
    WordLevels,
)
from semikernel.encoding.columns.numbers import DateColumn, DurationColumn, NumberColumn
from semikernel.encoding.columns.text import TextColumn
from semikernel.encoding.columns.vectors import EmbeddedColumn, VectorColumn

__all__ = [
    "CategoryColumn",
    "CodeColumn",
    "ColumnEncoder",
    "DateColumn",
    "DurationColumn",
    "EmbeddedColumn",
    "NumberColumn",
    "NumberLevels",
    "TextColumn",
    "UnitLevels",
    "VectorColumn",
    "WordLevels",
]
