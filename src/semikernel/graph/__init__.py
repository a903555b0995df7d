"""Neighbors, the sparse graph on them, its spectrum and its paths."""

from semikernel.graph.affinity import NeighborGraph
from semikernel.graph.neighbors import NeighborIndex

__all__ = ["NeighborGraph", "NeighborIndex"]
