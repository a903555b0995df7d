"""A round of the loop: a model of the rows in memory, and what follows from it.

Rows are numbered here by their place in memory. The loop turns that into positions among all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from semikernel.auto import NewClasses, RowIndex, SemiKernelClassifier, SemiKernelClustering
from semikernel.core.estimators import PartlyLabeled
from semikernel.core.progress import step
from semikernel.core.types import Array, Rows
from semikernel.encoding import ScaledTableEncoder, TableModel
from semikernel.encoding.drift import RowProfile
from semikernel.encoding.frames import is_table
from semikernel.evaluation import Assessment, assess
from semikernel.evaluation.clusters import Group, describe_clusters, describe_groups
from semikernel.evaluation.cross_validation import refitter_for
from semikernel.evaluation.explanations import Reasons
from semikernel.labeling import arguments, rejections
from semikernel.labeling.labels import Labels
from semikernel.labeling.pool import Pool
from semikernel.targets import ClassTarget, Target


class PoolFeatures:
    """All that is known of a pool's rows without labels. Each part is made on first need."""

    def __init__(self, pool: Pool, seed: int) -> None:
        self.pool, self.seed = pool, seed
        self._index: RowIndex | None = None
        self._clusters: dict[int | None, list[Group]] = {}

    @property
    def index(self) -> RowIndex:
        """What the default classifier learns from."""
        if self._index is None:
            self._index = RowIndex(self.pool.X, self.pool.columns or None, self.seed)
        return self._index

    @cached_property
    def scaled(self) -> tuple[Rows, ScaledTableEncoder | None]:
        """What any other estimator learns from: a frame as numbers, with their encoder."""
        if not is_table(self.pool.X):
            return self.pool.X, None
        encoder = ScaledTableEncoder(self.pool.columns)
        return encoder.fit_transform(self.pool.X), encoder

    def clusters(self, n_clusters: int | None) -> list[Group]:
        if n_clusters not in self._clusters:
            numbers = SemiKernelClustering(n_clusters).fit(self.index).labels_
            self._clusters = {n_clusters: self.sized(describe_clusters(self.index, numbers))}
        return self._clusters[n_clusters]

    def sized(self, groups: list[Group]) -> list[Group]:
        """The groups with their sizes in the whole table, of which the pool may hold a sample."""
        subsample = self.pool.subsample
        if subsample.is_whole:
            return groups
        rows_per_draw = subsample.n_rows / subsample.is_drawn.sum()
        return [g.scaled(rows_per_draw * subsample.is_drawn[g.rows].mean()) for g in groups]


@dataclass(frozen=True, eq=False)
class Round:
    """A model of the rows in memory.

    Attributes
    ----------
    model
        It takes rows as the pool has them, and has also learned from "not this class".
    from_labels, X
        The fit on `labels` alone, for whatever holds labels out or asks for more, and its rows.
    labels, all_labels
        The labels that it was fitted on; and those of the whole table, unreadable rows included.
    """

    model: Any
    from_labels: Any
    X: Any
    labels: Labels
    all_labels: Labels
    features: PoolFeatures

    @property
    def pool(self) -> Pool:
        return self.features.pool

    @property
    def target(self) -> Target:
        return ClassTarget(self.labels.classes)

    def probabilities(self) -> Array:
        return self.from_labels.predict_proba(self.X)

    def assess(self) -> Assessment:
        subsample = self.pool.subsample
        return assess(
            self.from_labels,
            self.X,
            self.labels.y,
            origins=self.labels.origins,
            groups=self.pool.groups,
            n_rows=None if subsample.is_whole else subsample.n_rows,
            random_state=self.features.seed,
        )


class DefaultRound(Round):
    """A round of `SemiKernelClassifier`, which can also explain itself."""

    def probabilities(self) -> Array:
        return self.model.label_distributions_

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.model, self.pool.X, self.labels.y, self.features.seed)

    @cached_property
    def new_classes(self) -> list[Group]:
        with step("Looking for new classes"):
            found = NewClasses(self.from_labels, self.X, self.labels.y)
            groups = describe_groups(self.X, found.groups)
        return self.features.sized([group.scaled(found.rows_per_member) for group in groups])


def fit_round(
    estimator: Any, features: PoolFeatures, labels: Labels, target: str | None, last: Round | None
) -> Round:
    """Fit a clone of `estimator` on the `labels` of all rows. It may reuse work of `last`."""
    pool = features.pool
    readable = pool.readable(labels)
    arguments.require_two_classes(readable, target)
    estimator = arguments.with_known_classes(clone(estimator), readable.classes)
    named: Callable[[Array], pd.Series] = partial(pd.Series, name=target, dtype=object)

    if isinstance(estimator, SemiKernelClassifier):
        index = features.index
        previous = last.from_labels if last and last.X is index else None

        def fit(y: Array, origins: Array) -> SemiKernelClassifier:
            return clone(estimator).fit(index, named(y), origins=origins, previous=previous)

        plain = fit(readable.y, readable.origins)
        model = rejections.corrected(plain, readable, fit)
        return DefaultRound(model, plain, index, readable, labels, features)

    X, encoder = features.scaled
    classes = ClassTarget(readable.classes)
    codes = classes.encode(readable.y)
    estimator = refitter_for(estimator, X).fit(classes, codes, readable.origins)
    if isinstance(estimator, PartlyLabeled):
        estimator.label_encoder_.name_ = target
    model = estimator
    if encoder:
        model = TableModel.from_fitted(encoder, estimator, RowProfile().fit(X, encoder, pool.X))
    return Round(model, estimator, X, readable, labels, features)


def auditable(estimator: Any, features: PoolFeatures, labels: Labels) -> tuple[Any, Rows]:
    """An estimator that takes rows as the pool's source gives them, and the rows to fit it on."""
    estimator, pool = arguments.with_known_classes(clone(estimator), labels.classes), features.pool
    if not isinstance(estimator, SemiKernelClassifier):
        return (TableModel(estimator, pool.columns) if is_table(pool.X) else estimator), pool.X
    if pool.subsample.is_whole:
        return estimator, features.index
    # It is fitted on some of the rows, whose columns have to be read as all are.
    return estimator.set_params(columns=pool.columns or None), pool.X
