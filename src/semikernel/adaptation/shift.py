"""Source rows as they would have been measured in a target domain with the same columns."""

from sklearn.base import clone

from semikernel.adaptation.kernel import is_mostly_zero, z_scores
from semikernel.core.rows import sample_rows
from semikernel.core.scaling import Scale
from semikernel.core.types import Matrix
from semikernel.graph.neighbors import NeighborIndex


def undo_shift(rows: Matrix, X_source: Matrix, X: Matrix) -> tuple[Matrix, bool]:
    """Source `rows` with the target's column means and deviations, and whether they were moved.

    Another mix of the same classes changes those moments too, and matching them would then harm.
    So the rows move only if that leaves the target's rows nearer to the source's.
    """
    sources, targets = sample_rows(X_source, 1000), sample_rows(X, 500)
    if is_mostly_zero(sources):
        return rows, False
    source_scale, scale = z_scores(X_source), z_scores(X)
    index = NeighborIndex().fit(source_scale(sources))

    def gap(scale: Scale) -> float:
        return (index.query(scale(targets), 1)[0] ** 0.5).mean()

    # The target's own winsorizer applies either way, or its outliers would decide.
    if gap(clone(source_scale).set_params(fences=scale.fences)) <= gap(scale):
        return rows, False
    return source_scale(rows) * scale.knee + scale.origin, True
