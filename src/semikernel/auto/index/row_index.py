"""All that is known of some rows before any label is read."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
from scipy.spatial.distance import pdist

from semikernel.auto.index.candidates import (
    Candidate,
    GraphCandidate,
    graph_candidate,
    linear_candidate,
)
from semikernel.auto.index.rows import EncodedRows, encode_rows
from semikernel.auto.index.views import (
    ALL_COLUMNS,
    AS_VECTORS,
    COUNTS,
    DENOISED,
    STANDARDIZED,
    VARIANTS,
    WHITENED,
    View,
    standard_views,
)
from semikernel.core.blocks import map_blocks
from semikernel.core.outliers import InRangeScore
from semikernel.core.progress import track
from semikernel.core.rows import draw_seed
from semikernel.core.scaling import Scale
from semikernel.core.threads import serial_blas, thread_map
from semikernel.core.types import Array, Rows, Seed
from semikernel.encoding import ColumnGroup
from semikernel.encoding.drift import RowProfile
from semikernel.encoding.leakage import without_leaks

Result = TypeVar("Result")

#: Rows on which kernels are weighed and the metric is learned.
SAMPLE_ROWS = 4000
#: Rows in the final graph. Any others are labeled as new rows are.
MAX_NODES = 100_000
#: The odds of a text's spelling beside its embedding.
SPELLING_ODDS = 0.2
#: Denoising seldom keeps under a sixth of a view's columns. Where it does, its odds grow.
USUAL_SHRINKAGE, MAX_DENOISED_ODDS = 6, 40
#: A view whose distances correlate this well with those of another adds nothing.
MAX_LIKENESS, LIKENESS_ROWS = 0.985, 200


class RowIndex:
    """The work on some rows that needs no labels: encoding, views, graphs and their spectra.

    An index stands for X in `SemiKernelClassifier.fit`, `cross_fit` and `suggest`, which then
    share that work. No fit changes it.

    Parameters
    ----------
    X, columns
        As for `SemiKernelClassifier`.

    Attributes
    ----------
    X, matrix, encoder
        The rows as given, as numbers, and the `TableEncoder` between them if X is a table.
    order : ndarray of shape (n,)
        A random order that follows from the rows' values, so shuffling X changes no result.
        The `sample` is its first 4,000 rows, and the `nodes` of the final graph its first 100,000.
    """

    @np.errstate(under="ignore")
    @serial_blas()
    def __init__(
        self, X: Rows, columns: Mapping[str, Any] | None = None, random_state: Seed = 0
    ) -> None:
        self.rows = encode_rows(X, columns)
        self.X, self.matrix, self.encoder = X, self.rows.matrix, self.rows.encoder
        self.seed, self.key = draw_seed(random_state), uuid4()  # the key outlives pickling
        # Random draws go by this rank, so that the order of a table's columns changes nothing.
        self.feature_ranks = np.arange(self.matrix.shape[1])
        if self.encoder:
            self.feature_ranks = (
                self.encoder.get_feature_names_out().argsort(kind="stable").argsort()
            )
        self.order, self.turns = _random_order(self.rows, self.feature_ranks, self.seed)
        self.nodes = self.order[:MAX_NODES]
        self.sample = self.matrix[self.order[:SAMPLE_ROWS]]
        self.views = standard_views(self.sample, self.groups)
        self.in_views = {name: view(self.sample) for name, view in self.views.items()}
        names = _unlike({name: rows for name, rows in self.in_views.items() if name != WHITENED})

        def link(name: str) -> GraphCandidate:
            return graph_candidate(
                name, self.views[name], self.in_views[name], self.odds(name), self.seed
            )

        self.graphs = list(track(thread_map(link, names), "Linking similar rows", len(names)))
        self.candidates: list[Candidate] = [*self.graphs]
        for name, view in self.views.items():
            if name == WHITENED or (name in names and name not in VARIANTS):
                linear = linear_candidate(name, view, self.in_views[name], self.odds(name))
                self.candidates.append(linear)
        self._cache: dict[Callable[[RowIndex], Any], Any] = {}
        self._nodes_in = dict(self.in_views) if len(self) <= SAMPLE_ROWS else {}
        self._sampled_nodes = self.rows[self.nodes] if self.is_sampled else None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_sampled(self) -> bool:
        return len(self.nodes) < len(self)

    @property
    def groups(self) -> list[ColumnGroup]:
        whole = [ColumnGroup("numbers", "numbers", 0, self.matrix.shape[1])]
        return self.encoder.groups_ if self.encoder else whole

    @property
    def has_categories(self) -> bool:
        return any(group.name == "categories" for group in self.groups)

    @property
    def standardized(self) -> Scale | None:
        """The scale of the numbers and categories, if there are any."""
        return self.views[STANDARDIZED].parts[0].scale if STANDARDIZED in self.views else None

    @property
    def wide_counts(self) -> Scale | None:
        """The scale of counts, if they are too many to make dense."""
        scale = self.views[COUNTS].parts[0].scale if COUNTS in self.views else None
        return scale if scale and scale.origin is None else None

    @property
    def main_name(self) -> str:
        return ALL_COLUMNS if ALL_COLUMNS in self.views else next(iter(self.views))

    @property
    def main_view(self) -> View:
        return self.views[self.main_name]

    @cached_property
    def coordinates(self) -> Array:
        """All rows in up to 100 columns of falling variance, as the graphs see them."""
        return self.main_view(self.matrix)

    @cached_property
    def familiarity(self) -> InRangeScore | None:
        """The box around the rows' numbers and categories."""
        return self.standardized and InRangeScore(self.standardized.columns).fit(self.matrix)

    @cached_property
    def profile(self) -> RowProfile:
        return RowProfile().fit(self.matrix, self.encoder, self.X)

    def cached(self, function: Callable[["RowIndex"], Result]) -> Result:
        """`function` of this index, computed once. It is for further work that needs no labels."""
        if function not in self._cache:
            self._cache[function] = function(self)
        return self._cache[function]

    def odds(self, name: str) -> float:
        """The prior odds of a view."""
        if name == DENOISED:  # if few directions stand out of much noise, the others are noise
            shrinkage = next(iter(self.views.values())).width / self.views[name].width
            return float(np.clip((shrinkage / USUAL_SHRINKAGE) ** 2, 1, MAX_DENOISED_ODDS))
        return SPELLING_ODDS if name + AS_VECTORS in self.views else 1

    def nodes_in(self, name: str) -> Array:
        """All nodes in a view. They are kept, since scaling wide rows is slow."""
        if name not in self._nodes_in:
            self._nodes_in[name] = self.on_nodes(lambda rows: self.views[name](rows.matrix))
        return self._nodes_in[name]

    def on_nodes(self, function: Callable[[EncodedRows], Array]) -> Array:
        """`function` of the nodes, in their order, without a copy of all rows."""
        if self._sampled_nodes is not None:
            return function(self._sampled_nodes)
        return function(self.rows)[self.order]


def index_of(
    X: Rows, codes: Array, columns: Mapping[str, Any] | None, origins: Any, random_state: Seed
) -> RowIndex:
    """X if it is an index; else an index of X without the columns that give its labels away."""
    if isinstance(X, RowIndex):
        return X
    return RowIndex(X, without_leaks(X, codes, columns, origins), random_state)


def _random_order(rows: EncodedRows, feature_ranks: Array, seed: int) -> tuple[Array, Array]:
    """The order, and each row's turn in it. Equal rows share a turn."""
    random, width = np.random.default_rng(seed), len(feature_ranks)
    direction = random.standard_normal(width)[feature_ranks]
    keys = map_blocks(lambda block: block @ direction, rows.matrix, width=min(width, 1000))
    by_key, places = keys.argsort(), random.permutation(len(rows))
    first_equal = keys[by_key].searchsorted(keys[by_key])
    order, turns = np.empty_like(by_key), np.empty_like(by_key)
    order[places] = by_key
    turns[by_key] = places[first_equal]
    return order, turns


def _unlike(views: dict[str, Array]) -> list[str]:
    """The views that do not repeat an earlier one."""
    kept: dict[str, Array] = {}
    for name, rows in views.items():
        distances = pdist(rows[-LIKENESS_ROWS:])
        distances -= distances.sum() / max(len(distances), 1)
        distances /= np.linalg.norm(distances) or 1
        if all(distances @ other < MAX_LIKENESS for other in kept.values()):
            kept[name] = distances
    return list(kept)
