"""What is known before the labels are read: a sample of the rows, its views and their kernels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from semikernel.auto.candidates import graph_candidate, plain_candidate
from semikernel.auto.views import STANDARDIZED, VARIANTS, standard_views
from semikernel.core.blocks import map_blocks
from semikernel.core.labels import UNLABELED
from semikernel.core.progress import track
from semikernel.core.scaling import Scale
from semikernel.core.threads import thread_map
from semikernel.core.types import Array, Matrix
from semikernel.encoding import ColumnGroup

#: Rows on which kernels are weighed and the metric is learned.
SAMPLE_ROWS = 4000
#: Labeled rows that enter a kernel matrix.
MAX_ANCHORS = 800
#: The odds of a linear kernel against a graph's. One view's stands for those of its variants too.
LINEAR_ODDS = 3
#: A view whose distances correlate this well with those of another adds nothing.
MAX_LIKENESS = 0.985


class Survey:
    """The rows in an order of their own, and candidate kernels on the first of them.

    Attributes
    ----------
    order : ndarray of shape (n,)
        Labeled rows up to half the sample, random rows to fill it, the other labeled rows, and
        the rest. It follows from the rows' values, so shuffling X changes no result.
    n_anchors : int
        So many first rows are the labeled ones that enter kernel matrices.
    """

    def __init__(
        self, X: Matrix, codes: Array, groups: Sequence[ColumnGroup] | None, seed: int
    ) -> None:
        self.seed = seed
        self.order, self.n_anchors = _order(X, codes, seed)
        self.sample = X[self.order[: max(SAMPLE_ROWS, 2 * self.n_anchors)]]
        self.views = standard_views(self.sample, groups)
        self.rows = {name: view(self.sample) for name, view in self.views.items()}
        names = _unlike(self.rows)
        graphs = thread_map(lambda name: graph_candidate(name, self.rows[name], seed), names)
        self.graphs = list(track(graphs, "Linking similar rows", len(names)))
        names = [name for name in names if name not in VARIANTS]
        self.candidates = self.graphs + [
            plain_candidate(name, self.rows[name], None, LINEAR_ODDS) for name in names
        ]

    @property
    def standardized(self) -> Scale | None:
        """The scale of the numbers and categories, if there are any."""
        return self.views[STANDARDIZED].parts[0].scale if STANDARDIZED in self.views else None


def _unlike(views: dict[str, Array]) -> list[str]:
    """The views that do not repeat an earlier one."""
    kept: dict[str, Array] = {}
    for name, rows in views.items():
        distances = pdist(rows[-200:])
        distances -= distances.sum() / max(len(distances), 1)
        distances /= np.linalg.norm(distances) or 1
        if all(distances @ other < MAX_LIKENESS for other in kept.values()):
            kept[name] = distances
    return list(kept)


def _order(X: Matrix, codes: Array, seed: int) -> tuple[Array, int]:
    random = np.random.default_rng(seed)
    direction = random.standard_normal(X.shape[1])
    keys = map_blocks(lambda rows: rows @ direction, X, width=min(X.shape[1], 1000))
    order = np.lexsort((codes, keys))[random.permutation(len(codes))]
    labeled = order[codes[order] != UNLABELED]
    turns = pd.Series(labeled).groupby(codes[labeled]).cumcount().to_numpy()
    is_first = turns < 3  # every class needs anchors, however rare it is
    n_anchors = min(max(MAX_ANCHORS, is_first.sum()), len(labeled))
    n_front = max(n_anchors, SAMPLE_ROWS // 2)
    front = np.concatenate([labeled[is_first], labeled[~is_first]])[:n_front]
    n_filling = max(SAMPLE_ROWS - len(front), n_anchors)
    filling, rest = np.split(order[~np.isin(order, front)], [n_filling])
    rest = rest[np.argsort(codes[rest] == UNLABELED, kind="stable")]
    return np.concatenate([front, filling, rest]), int(n_anchors)
