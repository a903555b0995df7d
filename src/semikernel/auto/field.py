"""Values on the nodes of a graph, extended to any row."""

import numpy as np

from semikernel.auto.trend import Trend
from semikernel.core.blocks import block_slices
from semikernel.core.storable import Storable
from semikernel.core.types import Array
from semikernel.graph.affinity import NeighborGraph

TREND_ROWS = 3000


class Field(Storable):
    """A smooth trend, plus what it misses at a row's neighbors. A node gets its own value."""

    _stored = ("trend_", "residuals_")

    def __init__(self, graph: NeighborGraph) -> None:
        self.graph = graph

    def fit_values(self, rows: Array, values: Array) -> Array:
        """Fit to the graph's own rows, and return their values, now equal for equal rows."""
        values = self.graph.node_means(values)
        self.trend_ = Trend().fit(rows[:TREND_ROWS], values[self.graph.nodes_[:TREND_ROWS]])
        self.residuals_ = (values - self.trend_(self.graph.index_.points_)).astype(np.float32)
        return values[self.graph.nodes_]

    def __call__(self, rows: Array) -> Array:
        # The search has threads of its own, so these long blocks only bound the memory.
        blocks = (rows[span] for span in block_slices(len(rows), width=1, scale=6))
        return np.vstack(
            [self.trend_(b) + self.graph.interpolation(b) @ self.residuals_ for b in blocks]
        )
