"""The default clusterer: spectral clustering on the graphs of an index."""

from semikernel.auto.clustering.estimator import MAX_CLUSTERS, SemiKernelClustering

__all__ = ["MAX_CLUSTERS", "SemiKernelClustering"]
