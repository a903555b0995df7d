"""Whether new rows are like the fitted ones.

`checks` stops at a column that is written another way. `Drift` measures how far rows that are
written alike have moved, against the `RowProfile` that a model keeps of its fitted rows.
"""

from semikernel.encoding.drift.detector import Drift
from semikernel.encoding.drift.reference import RowProfile

__all__ = ["Drift", "RowProfile"]
