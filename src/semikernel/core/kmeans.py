from semikernel.core.landmarks import kmeans_centers  # noqa: F401  # MOVED
