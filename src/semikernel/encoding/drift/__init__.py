"""Whether new rows are like the fitted ones.

`Drift` measures how far they have moved, against the `RowProfile` that a model keeps of its fitted
rows. A column that is written another way is stopped earlier, by `columns.checks`.
"""

from semikernel.encoding.drift.detector import Drift
from semikernel.encoding.drift.reference import RowProfile

__all__ = ["Drift", "RowProfile"]
