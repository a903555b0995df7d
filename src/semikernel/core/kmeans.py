"""Quick k-means, for centers that summarize the rows."""

from semikernel.core.rows import dense, distinct_rows, sample_rows
from semikernel.core.types import Array, Matrix, Seed


def kmeans_centers(X: Matrix, n_clusters: int, random_state: Seed, n_steps: int = 10) -> Array:
    """Centers after a few Lloyd steps from random rows; fewer if X has few distinct rows."""
    from sklearn.cluster import KMeans

    X = sample_rows(X, max(2000, 10 * n_clusters), random_state)
    start = sample_rows(X[distinct_rows(X)[0]], n_clusters, random_state)
    kmeans = KMeans(start.shape[0], init=dense(start), n_init=1, max_iter=n_steps)
    return kmeans.fit(X).cluster_centers_
