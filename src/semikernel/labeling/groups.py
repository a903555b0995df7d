"""The groups of rows that a loop has found."""

from typing import Any

from semikernel.auto import NewClasses, RowIndex, SemiKernelClassifier, SemiKernelClustering
from semikernel.core.progress import step
from semikernel.core.subsample import Subsample
from semikernel.evaluation.groups import Group, describe_clusters, describe_groups


class GroupCache:
    """Keeps the latest clusters and new classes while what they were found from stays the same."""

    def __init__(self) -> None:
        self._clusters: tuple[Any, list[Group]] = None, []
        self._new_classes: tuple[Any, list[Group]] = None, []

    def clusters(self, index: RowIndex, n_clusters: int | None) -> list[Group]:
        key, groups = self._clusters
        if key != (index.key, n_clusters):
            groups = describe_clusters(index, SemiKernelClustering(n_clusters).fit(index).labels_)
            self._clusters = (index.key, n_clusters), groups
        return groups

    def new_classes(self, index: RowIndex, model: SemiKernelClassifier, y: Any) -> list[Group]:
        key, groups = self._new_classes
        if key is not model:
            with step("Looking for new classes"):
                found = NewClasses(model, index, y)
                described = describe_groups(index, found.groups)
            groups = [group.scaled(found.rows_per_member) for group in described]
            self._new_classes = model, groups
        return groups


def among_all_rows(groups: list[Group], subsample: Subsample | None) -> list[Group]:
    """The groups with their sizes in the whole table, of which a loop may hold just a subsample."""
    if subsample is None:
        return groups
    rows_per_draw = subsample.n_rows / subsample.is_drawn.sum()
    return [group.scaled(rows_per_draw * subsample.is_drawn[group.rows].mean()) for group in groups]
