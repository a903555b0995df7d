"""From columns to numbers."""

from semikernel.encoding.frames import is_table
from semikernel.encoding.groups import ColumnGroup
from semikernel.encoding.model import ScaledTableEncoder, TableModel
from semikernel.encoding.table import TableEncoder

__all__ = ["ColumnGroup", "ScaledTableEncoder", "TableEncoder", "TableModel", "is_table"]
