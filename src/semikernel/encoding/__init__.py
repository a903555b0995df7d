"""From columns to numbers.

A `TableEncoder` infers the type of each column (`type_inference`), picks its encoders
(`encoder_choice`, `columns`) and joins their features. `leakage` finds the columns that give the
label away, and `drift` tells whether new rows are like the fitted ones.
"""

from semikernel.encoding.frames import is_table
from semikernel.encoding.kinds import ColumnGroup
from semikernel.encoding.model import TableModel
from semikernel.encoding.table import ScaledTableEncoder, TableEncoder

__all__ = ["ColumnGroup", "ScaledTableEncoder", "TableEncoder", "TableModel", "is_table"]
