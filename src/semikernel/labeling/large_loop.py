"""The labeling loop on a mapped array, or on a Dask array or frame."""

import os
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from semikernel import auto
from semikernel.auto.finding import Finding
from semikernel.auto.out_of_core import extend, sample_of, subsample_of, without_counters
from semikernel.core.alignment import aligned
from semikernel.core.errors import InputError
from semikernel.core.rows import draw_seed
from semikernel.core.sources import Partitions, is_partitioned
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows, Seed
from semikernel.evaluation import Acceptance, Assessment, Auditor
from semikernel.evaluation.groups import Group
from semikernel.evaluation.reasons import Explanation, Reasons
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.log import LabelLog
from semikernel.labeling.loop import LabelingLoop, Round


class LargeLoop(LabelingLoop):
    """What `LabelingLoop` is for rows beyond memory.

    It keeps the labels of all rows, and leaves the learning to an inner loop on the labeled rows
    and a sample. Suggestions come from that sample; audits and searches from all rows.
    """

    subsample: Subsample
    #: The labels that the inner loop has.
    _shown: Labels | None

    def __init__(
        self,
        X: Rows,
        y: Any = None,
        random_state: Seed = 0,
        *,
        store: str | os.PathLike[str] | None = None,
        groups: Any = None,
        **settings: Any,
    ) -> None:
        X, y = aligned(X, y)
        self._source = Partitions(X)
        y, groups = (v.compute() if is_partitioned(v) else v for v in (y, groups))
        no_columns = np.empty((self._source.n_rows, 0))
        super().__init__(no_columns, y, random_state, groups=groups, **settings)
        self.X = X
        labeled = np.sort(self.labels.order)
        self._drawn = sample_of(self._source, labeled, draw_seed(self.random_state))
        self._hold(labeled)
        if store is not None:
            self.keep_in(store)

    @property
    def index(self) -> auto.RowIndex:
        """Of the rows in memory, which stand at `subsample.positions`."""
        with self._fitting:
            return self._inner_loop(self.labels).index

    def keep_in(self, store: str | os.PathLike[str]) -> None:
        if self._source.is_lazy:
            raise InputError(
                "A store needs rows that it can read at any time, unlike Dask's. Save `loop.labels."
                "y` yourself, or label the file with suggest and its batches."
            )
        super().keep_in(store)

    def fit(self) -> Round:
        with self._fitting:
            labels = self.labels
            if self.latest is None or self.latest.labels.version != labels.version:
                fitted = self._inner_loop(labels).fit()
                codes = fitted.model.label_encoder_.encode(fitted.labels.y)
                model = extend(copy(fitted.model), self._source, self.subsample.positions, codes)
                self.latest = Round(model, labels, labels)
            return self.latest

    def assess_round(self, fitted: Round) -> Assessment:
        with self._fitting:
            found = self._inner_loop(fitted.labels).assess()
            rows = self.subsample.positions[found.suspects["row"].to_numpy(int)]
        return replace(found, suspects=found.suspects.assign(row=rows))

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        with self._fitting:
            auditor = self.auditor(self.labels)
            found = auditor.accept(max_error, level)
            parts = [(self.subsample.positions[found.rows], found.probabilities)]
        if outside := found.outside:
            pieces = zip(
                self._source.starts, self._source.map_chunks(outside.accepted), strict=True
            )
            parts += [(start + rows, probabilities) for start, (rows, probabilities) in pieces]
        rows, probabilities = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(-probabilities.max(axis=1), kind="stable")
        rows, probabilities = rows[order], probabilities[order]
        labels = auditor.classes[probabilities.argmax(axis=1)]
        return replace(found, rows=rows, labels=labels, probabilities=probabilities, outside=None)

    def auditor(self, labels: Labels) -> Auditor:
        with self._fitting:
            inner = self._inner_loop(labels)
            return inner.auditor(inner.labels)

    def find(self, label: Any = None, *, share: float | None = None) -> Finding:
        with self._fitting:
            finding = self._inner_loop(self.labels).find(label, share=share)
        self._leads = finding.leads, finding.label
        return finding

    def reasons(self, fitted: Round | None = None) -> Reasons:
        """As the rows in memory show them."""
        with self._fitting:
            return self._inner_loop(fitted.labels if fitted else self.labels).reasons()

    def explain(self, row: int, label: Any = None) -> Explanation:
        with self._fitting:
            inner = self._inner_loop(self.labels, self._positions(row))
            positions = self.subsample.positions
            found = inner.explain(int(positions.searchsorted(row)), label)
        neighbors = [other._replace(row=int(positions[other.row])) for other in found.neighbors]
        return replace(found, row=int(row), neighbors=neighbors)

    def clusters(self, n_clusters: int | None = None) -> list[Group]:
        with self._fitting:
            return self._among_all(self._inner_loop(self.labels).clusters(n_clusters))

    def new_classes(self, fitted: Round | None = None) -> list[Group]:
        with self._fitting:
            inner = self._inner_loop(fitted.labels if fitted else self.labels)
            return self._among_all(inner.new_classes())

    def _among_all(self, groups: list[Group]) -> list[Group]:
        positions = self.subsample.positions
        return [replace(g, rows=positions[g.rows], typical=positions[g.typical]) for g in groups]

    def _choose(self, n: int, find_class: Any, closed: Array) -> Array:
        with self._fitting:
            labels = self.labels
            if find_class is not None:
                rows = self.find(find_class).rows
                return rows[~np.isin(rows, np.concatenate([closed, labels.offered]))][:n]
            inner, positions = self._inner_loop(labels), self.subsample.positions
            return positions[inner._choose(n, None, np.flatnonzero(np.isin(positions, closed)))]

    def _inner_loop(self, labels: Labels, wanted: Any = ()) -> LabelingLoop:
        """The loop on the rows in memory, which then hold these labels and the rows `wanted`."""
        needed = np.concatenate([labels.known, np.array([*labels.rejected, *wanted], int)])
        if not np.isin(needed, self.subsample.positions).all():
            self._hold(needed)
        if labels is not self._shown:
            self._inner.log, self._shown = LabelLog(labels.at(self.subsample.positions)), labels
        return self._inner

    def _hold(self, needed: Array) -> None:
        self.subsample, X = subsample_of(self._source, self._drawn, needed)
        groups = None if self.groups is None else np.asarray(self.groups)[self.subsample.positions]
        self._inner = inner = LabelingLoop(X, None, self.random_state, groups=groups)
        columns = without_counters(X, self.subsample, self.estimator.columns)
        inner.estimator = copy(self.estimator).set_params(columns=columns)
        inner.target, inner.subsample = (
            self.target,
            None if self.subsample.is_whole else self.subsample,
        )
        self._shown = None
