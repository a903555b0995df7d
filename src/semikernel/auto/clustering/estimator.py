"""The default clusterer."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from semikernel.auto.classifier import SemiKernelClassifier
from semikernel.auto.index import RowIndex
from semikernel.auto.index.candidates import GRAPH_COLUMNS
from semikernel.core.blocks import block_slices
from semikernel.core.errors import InputError
from semikernel.core.progress import step
from semikernel.core.rows import check_rows
from semikernel.core.storable import Storable
from semikernel.core.threads import serial_blas
from semikernel.core.types import Array, Matrix, Rows, Seed
from semikernel.graph.affinity import NeighborGraph

if TYPE_CHECKING:
    from semikernel.auto.clustering.spectral import LabelGuidance

MAX_CLUSTERS = 500


class SemiKernelClustering(ClusterMixin, Storable, tag="auto.SemiKernelClustering"):
    """Group rows, with no scaling or tuning, on the views and graphs of the default classifier.

    The spectral features of all graphs, side by side, are cut to their leading directions and
    grouped by k-means. That is done on up to 4,000 rows. Any other row takes the cluster whose
    center is nearest to the mean features of its neighbors among those.

    X may be an array, a sparse matrix, a data frame of numbers, categories, dates and texts, or a
    `RowIndex`.

    Parameters
    ----------
    n_clusters
        Up to 500. None chooses it.
    columns
        For a data frame: types by column name, as in `semikernel.encoding.TableEncoder`.
    unlabeled
        The value in `labels` that marks an unlabeled row, besides None, NaN and "".

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        The cluster of each fitted row. Clusters are numbered from the largest.
    n_clusters_ : int
    classes_ : ndarray of shape (Q,)
        Only after a fit with `labels`. Cluster i is then the one of `classes_[i]`.
    encoder_ : TableEncoder or None

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs([300, 200, 100], centers=10 * np.eye(3), random_state=0)
    >>> np.bincount(SemiKernelClustering().fit(X).labels_).tolist()
    [300, 200, 100]
    """

    _stored = ("encoder_", "view_", "graph_", "closeness_", "n_clusters_", "classes_", "profile_")

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        columns: Mapping[str, Any] | None = None,
        unlabeled: Any = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.unlabeled = unlabeled
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @np.errstate(under="ignore")
    @serial_blas()
    def fit(self, X: Rows, y: Any = None, *, labels: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored, as by scikit-learn's clusterers.

        `labels` has a class for a few rows. They guide the clusters, which may be more than those
        classes.
        """
        from semikernel.auto.clustering import spectral  # slow to import; prediction needs none

        if self.n_clusters is not None:
            check_scalar(self.n_clusters, "n_clusters", (int, np.integer), min_val=1)
            if self.n_clusters > MAX_CLUSTERS:
                raise InputError(
                    f"`n_clusters=` is {self.n_clusters}; the limit is {MAX_CLUSTERS}."
                )
        validate_data(self, X.X if isinstance(X, RowIndex) else X, skip_check_array=True)
        index = X if isinstance(X, RowIndex) else RowIndex(X, self.columns, self.random_state)
        self.encoder_, self.profile_ = index.encoder, index.profile
        self.__dict__.pop("classes_", None)
        guidance = None
        if labels is not None:
            guidance = spectral.LabelGuidance(self._fit_classifier(index, labels), index, labels)
        with step("Clustering"):
            clusterer = spectral.MultiViewSpectralClustering(index, guidance)
            count = self.n_clusters or clusterer.choose_count(MAX_CLUSTERS)
            partition = clusterer.best(min(count, clusterer.n_distinct))
            self.view_ = clusterer.search_view()
            self.graph_ = NeighborGraph().fit(self._project(index.sample))
            self.closeness_ = self.graph_.node_means(partition.closeness).astype(np.float32)
            self._renumber(self._assign(index.matrix), guidance)
        if self.n_clusters_ < (self.n_clusters or 0):
            warnings.warn(
                f"Only {self.n_clusters_} groups of rows are distinct, so there are that many "
                f"clusters and not {self.n_clusters}.",
                stacklevel=4,
            )
        return self

    @np.errstate(under="ignore")
    def predict(self, X: Rows) -> Array:
        """The cluster of each row."""
        return self._assign(self._encode(X))

    def project(self, X: Rows) -> Array:
        """The rows in the metric in which they find their neighbors, in up to 50 columns."""
        return self._project(self._encode(X))

    def _encode(self, X: Rows) -> Matrix:
        check_is_fitted(self, "closeness_")
        return self.encoder_.transform(X) if self.encoder_ else check_rows(self, X, reset=False)

    def _project(self, matrix: Matrix) -> Array:
        return self.view_(matrix)[:, :GRAPH_COLUMNS]

    def _fit_classifier(self, index: RowIndex, labels: Any) -> SemiKernelClassifier:
        model = SemiKernelClassifier(unlabeled=self.unlabeled, random_state=index.seed)
        self.classes_ = model.fit(index, labels).classes_
        if len(self.classes_) > (room := self.n_clusters or MAX_CLUSTERS):
            raise InputError(
                f"The labels have {len(self.classes_):,} classes, more than {room} clusters can "
                "hold. Raise `n_clusters=`, or give fewer classes."
            )
        return model

    def _assign(self, matrix: Matrix) -> Array:
        def assign(span: slice) -> Array:
            weights = self.graph_.interpolation(self._project(matrix[span]))
            return (weights @ self.closeness_).argmax(axis=1)

        # The search has threads of its own, so these long blocks only bound the memory.
        spans = block_slices(matrix.shape[0], width=self.closeness_.shape[1] + 100, scale=8)
        return np.concatenate([assign(span) for span in spans])

    def _renumber(self, clusters: Array, guidance: "LabelGuidance | None") -> None:
        """The clusters of the classes come first, then the others by size. Empty ones go."""
        from scipy.optimize import linear_sum_assignment

        sizes = np.bincount(clusters)
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        if guidance:
            counts = np.zeros((len(self.classes_), len(sizes)))
            np.add.at(counts, (guidance.codes, clusters[guidance.labeled]), 1)
            matched = linear_sum_assignment(counts[:, order], maximize=True)[1]
            order = np.concatenate([order[matched], np.delete(order, matched)])
        numbers = np.zeros(len(sizes), np.int64)
        numbers[order] = np.arange(len(order))
        self.closeness_, self.n_clusters_ = self.closeness_[:, order], len(order)
        self.labels_ = numbers[clusters]
