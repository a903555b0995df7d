"""Source rows as they would have been measured in a target domain with the same columns."""

from semikernel.adaptation.kernel import column_moments, is_mostly_zero
from semikernel.core.rows import dense, sample_rows
from semikernel.core.types import Array, Matrix
from semikernel.graph.neighbors import NeighborIndex


def undo_shift(rows: Matrix, X_source: Matrix, X: Matrix) -> tuple[Matrix, bool]:
    """Source `rows` with the target's column means and deviations, and whether they were moved.

    Another mix of the same classes changes those moments too, and matching them would then harm.
    So the rows move only if that leaves the target's rows nearer to the source's.
    """
    sources, targets = sample_rows(X_source, 1000), sample_rows(X, 500)
    if is_mostly_zero(sources):
        return rows, False
    (source_mean, source_scale), (mean, scale) = column_moments(X_source), column_moments(X)
    index = NeighborIndex().fit((dense(sources) - source_mean) / source_scale)

    def gap(mean: Array, scale: Array) -> float:
        return (index.query((dense(targets) - mean) / scale, 1)[0] ** 0.5).mean()

    if gap(source_mean, source_scale) <= gap(mean, scale):
        return rows, False
    return (dense(rows) - source_mean) * (scale / source_scale) + mean, True
