"""Groups of rows, described by what sets them apart and by their typical rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import rankdata

from semikernel.auto import RowIndex
from semikernel.core.blocks import map_blocks
from semikernel.core.labels import one_hot
from semikernel.core.linalg import squared_norms
from semikernel.core.rows import dense, distinct_rows
from semikernel.core.types import Array
from semikernel.encoding.columns import DateColumn
from semikernel.evaluation.explanations import ClassWords, joined_texts, text_columns

N_TYPICAL, N_VALUES, N_WORDS = 5, 4, 6
#: Rows from which traits are told, and the most numbers that are ranked for that.
SAMPLE_ROWS, MAX_ENTRIES = 6000, 5_000_000
#: A value is a trait if a row of the group exceeds another row's this much more often than not,
#: or the reverse; and by this many standard errors.
MIN_CONTRAST, MIN_Z = 0.3, 4


@dataclass(frozen=True)
class Group:
    """A cluster, or a possible new class.

    Attributes
    ----------
    rows : ndarray
        Positions, the most typical first. A new class in a large table lists only a sample.
    size : int
        The number of rows; an estimate if `rows` is a sample.
    typical : ndarray
        Up to five different rows near the group's middle.
    traits : list of str
        What sets it apart: words, and values such as "color = red" or "size high (3.1 to 4.5)".
    labels : dict
        How many of its rows are labeled with each class, most first.
    """

    rows: Array = field(repr=False)
    size: int
    typical: Array
    traits: list[str]
    labels: dict[Any, int] = field(default_factory=dict)

    def with_labels(self, y: Any) -> Self:
        """A copy that counts the labels in `y`, where None marks an unlabeled row."""
        counts = pd.Series(np.asarray(y, object)[self.rows]).value_counts()
        return replace(self, labels={label: int(n) for label, n in counts.items()})

    def scaled(self, factor: float) -> Self:
        """A copy in which each row stands for `factor` times as many."""
        return replace(self, size=round(factor * self.size))


def describe_groups(index: RowIndex, members: Sequence[Array]) -> list[Group]:
    """Describe separate groups of an index's rows."""
    if not members:
        return []
    numbers = np.full(len(index), -1)
    for number, rows in enumerate(members):
        numbers[rows] = number
    sample = index.order[:SAMPLE_ROWS]
    membership = one_hot(numbers[sample], len(members))
    words, values = _words(index, sample, membership), _values(index, sample, membership)
    groups = []
    for rows, own_words, own_values in zip(members, words, values, strict=True):
        rows = _from_the_middle(index, rows)
        typical = rows[distinct_rows(index.matrix[rows[:200]])[0][:N_TYPICAL]]
        groups.append(Group(rows, len(rows), typical, own_words + own_values))
    return groups


def describe_clusters(index: RowIndex, clusters: Array) -> list[Group]:
    """A `Group` for each number in `clusters`, such as the `labels_` of a clusterer."""
    order = np.argsort(clusters, kind="stable")
    return describe_groups(index, np.split(order, np.cumsum(np.bincount(clusters))[:-1]))


def _from_the_middle(index: RowIndex, rows: Array) -> Array:
    view, matrix = index.main_view, index.matrix
    middle = view(matrix[rows[:: len(rows) // SAMPLE_ROWS + 1]]).mean(axis=0)
    width = min(matrix.shape[1], 1000)
    distances = map_blocks(lambda r: squared_norms(view(matrix[r]) - middle), rows, width=width)
    return rows[np.argsort(distances, kind="stable")]


def _words(index: RowIndex, sample: Array, membership: Array) -> list[list[str]]:
    if not (names := text_columns(index.encoder)):
        return [[] for _ in membership.T]
    cells = {name: index.rows.cells(name).take(sample) for name in names}
    words = ClassWords(joined_texts(cells, names), membership)
    return [words.best(number, N_WORDS) for number in range(membership.shape[1])]


def _values(index: RowIndex, sample: Array, membership: Array) -> Iterator[list[str]]:
    """For each group, the features with the largest rank-biserial correlation, one a column."""
    features = _Features(index)
    matrix = index.matrix[sample][:, features.columns]
    if sp.issparse(matrix):  # what counts is whether a row has a value
        ranks = (matrix != 0).astype(np.float32)
    else:
        kept = max(MAX_ENTRIES // max(matrix.shape[1], 1), 1000)
        matrix, membership = matrix[:kept], membership[:kept]
        ranks = 2 * rankdata(matrix, axis=0) / len(matrix)
    n, sizes = len(membership), membership.sum(axis=0)
    sums, totals = (sp.csr_array(membership.T) @ ranks), ranks.sum(axis=0)
    spreads = np.sqrt(np.maximum((ranks * ranks).sum(axis=0) / n - (totals / n) ** 2, 0))
    for number, size in enumerate(sizes):
        if not 0 < size < n:
            yield []
            continue
        inside = dense(sums[[number]])[0]
        contrasts = inside / size - (totals - inside) / (n - size)
        # That a row lacks one of many levels says little.
        strengths = np.where(features.is_indicator, contrasts, np.abs(contrasts))
        errors = spreads * (1 / size + 1 / (n - size)) ** 0.5
        found = np.flatnonzero(strengths >= np.maximum(MIN_CONTRAST, MIN_Z * errors))
        found = found[np.argsort(-strengths[found], kind="stable")]
        found = found[~pd.Index(features.sources[found]).duplicated()][:N_VALUES]
        own = dense(matrix[np.flatnonzero(membership[:, number])][:, found]).T
        yield [features.trait(j, v, contrasts[j] > 0) for j, v in zip(found, own, strict=True)]


class _Features:
    """The `columns` of an index's matrix that a person can read: numbers, dates and levels."""

    def __init__(self, index: RowIndex) -> None:
        width, encoder = index.matrix.shape[1], index.encoder
        names = sources = np.array([f"x{j}" for j in range(width)], object)
        if encoder:
            names, sources = encoder.get_feature_names_out(), encoder.sources_
        kinds = np.repeat([g.kind for g in index.groups], [g.stop - g.start for g in index.groups])
        is_level = kinds == "categories"
        self.columns = np.flatnonzero(is_level | (kinds == "numbers") & (names == sources))
        self.names, self.sources = names[self.columns], sources[self.columns]
        self.is_indicator = is_level[self.columns] | sp.issparse(index.matrix)
        columns = encoder.encoders_ if encoder else []
        self._dates = {column.name for column in columns if isinstance(column, DateColumn)}

    def trait(self, j: int, values: Array, is_high: bool) -> str:
        """A phrase for a group's `values` of a feature. A range holds the middle half of them."""
        name, source = self.names[j], self.sources[j]
        if self.is_indicator[j]:
            level = name.removeprefix(f"{source}=")
            name = (
                name if level == name else f"{source} = {level}" if level else f"{source} (empty)"
            )
            return name if (share := np.mean(values != 0)) > 0.995 else f"{name} ({share:.0%})"
        is_date = name in self._dates
        ends = np.quantile(values, [0.25, 0.75], method="nearest")
        low, high = map(_date if is_date else _number, ends)
        if low == high:
            return f"{name} = {low}"
        side = ("early", "late") if is_date else ("low", "high")
        return f"{name} {side[bool(is_high)]} ({low} to {high})"


def _number(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _date(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))
