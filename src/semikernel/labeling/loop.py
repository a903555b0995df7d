"""The labeling loop: ask which rows to label, take their labels, and learn."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from semikernel import auto
from semikernel.auto.out_of_core import extend
from semikernel.core.errors import InputError
from semikernel.core.options import File
from semikernel.core.progress import step
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array
from semikernel.evaluation import Acceptance, Assessment, AuditForecast, Auditor
from semikernel.evaluation.clusters import Group
from semikernel.evaluation.explanations import Explanation, Reasons
from semikernel.evaluation.risk_control.forecast import NO_MODEL_YET
from semikernel.labeling import arguments, rejections
from semikernel.labeling.audits import auditor_of
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.editing import LabelEditing
from semikernel.labeling.log.log import Lock
from semikernel.labeling.options import ClassOptions
from semikernel.labeling.pool import Pool
from semikernel.labeling.rounds import DefaultRound, PoolFeatures, Round, fit_round

_NO_CLASS_OPTIONS = ClassOptions()


class Loop(LabelEditing):
    """Takes labels for the rows of a pool, and keeps a model up to date with them.

    Rows are named by their position among all, however few of them are in memory. Users meet it as
    `semikernel.LabelingLoop`, which builds the pool and adds the page.
    """

    def __init__(
        self,
        pool: Pool,
        random_state: int = 0,
        classes: ClassOptions = _NO_CLASS_OPTIONS,
        estimator: Any = None,
    ) -> None:
        super().__init__(pool.log, pool.marker)
        self.target = pool.name
        self.random_state = random_state
        if estimator is None:
            estimator = auto.SemiKernelClassifier(
                columns=pool.columns or None, random_state=random_state
            )
        self.estimator = arguments.for_loop(estimator, classes)
        self.latest: Round | None = None
        self._features = PoolFeatures(pool, random_state)
        self._auditor: tuple[tuple[Labels, PoolFeatures], Auditor] | None = None
        self._fitting, self._choosing = Lock(), Lock()

    @property
    def pool(self) -> Pool:
        return self._features.pool

    @property
    def data(self) -> Dataset | None:
        """The file, for a loop `from_file`."""
        return pool if isinstance(pool := self.pool, Dataset) else None

    @property
    def X(self) -> Any:
        """The rows in memory."""
        return self.pool.X

    @property
    def groups(self) -> Array | None:
        return self.pool.groups

    @property
    def subsample(self) -> Subsample | None:
        """Where X stands among all rows, if it is just the labeled ones and a sample."""
        return None if (subsample := self.pool.subsample).is_whole else subsample

    @property
    def index(self) -> auto.RowIndex:
        """All that is known of the rows in memory without labels. It is built on first need.

        Only labels that show a column to be a leak, or that lie outside a sample, make it anew.
        """
        with self._fitting:
            return self._prepared(self.labels).index

    @property
    def model(self) -> Any:
        """The classifier for the labels as they are now."""
        fitted = self.fit()
        if not (fitted.pool.is_out_of_core and isinstance(fitted, DefaultRound)):
            return fitted.model
        # A row keeps its label, or the class that is left to it once some have been ruled out.
        y, rejected = fitted.labels.y.copy(), [*fitted.labels.rejected]
        y[rejected] = fitted.model.transduction_[rejected].tolist()
        codes = fitted.model.label_encoder_.encode(y)
        return extend(copy(fitted.model), fitted.pool.subsample, codes)

    def keep_in(self, store: File) -> None:
        """Keep the labels in this file from now on, with those that were added so far."""
        if self.store is not None:
            raise InputError(f"This loop keeps its labels in {self.store.path} already.")
        self.log.keep_in(store, self.target, self.pool.rows_for_store())

    def fit(self, wanted: Sequence[int] = ()) -> Round:
        """Bring the model up to date, if a label has changed. It also knows the rows `wanted`."""
        with self._fitting:
            labels, last = self.labels, self.latest
            is_current = last and last.labels.version == labels.version
            if not (last and is_current and last.pool.subsample.holds(np.array(wanted, int))):
                features = self._prepared(labels, wanted)
                with step("Fitting"):
                    last = fit_round(self.estimator, features, labels, self.target, last)
                self.latest = last
            return last

    def suggest(
        self,
        n: int = 20,
        *,
        find_class: Any = None,
        audit: bool = False,
        exclude: Any = (),
        remember: bool = True,
    ) -> Array:
        """Up to `n` unlabeled rows to label next, best first. No row is handed out twice.

        The rows of a retired class come before all others, unless one of these is asked for:

        Parameters
        ----------
        find_class
            Look for more rows of this class.
        audit
            Draw at random, for estimates that hold however the other rows were chosen.
        exclude
            More rows to pass over.
        remember
            With False the rows stay free, and `add_labels` has to be told their origin.
        """
        origin = arguments.origin_of(n, find_class, audit)
        closed = np.union1d(self._positions(exclude), self.pool.unreadable)
        if audit:
            if len(self.classes) < 2:
                warnings.warn(NO_MODEL_YET, stacklevel=2)
            return self.log.draw(n, closed, self.random_state, remember)
        with self._choosing:
            labels = self.labels
            if find_class is None:
                busy = np.concatenate([closed, labels.offered, labels.audit])
                queued = np.array([*labels.queued], int)
                rows = queued[~np.isin(queued, busy)][:n]
            else:
                find_class = arguments.find_class(find_class, labels.classes)
                rows, closed = closed[:0], np.union1d(closed, labels.rejected_from(find_class))
            if len(rows) < n:
                chosen = self._choose(n - len(rows), find_class, np.union1d(closed, rows))
                rows = np.append(rows, chosen)
            return self.offer(rows, origin, find_class) if remember else rows

    def assess(self) -> Assessment:
        """Estimated accuracy and counts, baselines, confusions, and the labels that look wrong."""
        return self.assess_round(self.fit())

    def assess_round(self, fitted: Round) -> Assessment:
        found = fitted.assess()
        rows = fitted.pool.subsample.positions[found.suspects["row"].to_numpy(int)]
        return replace(found, suspects=found.suspects.assign(row=rows))

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        """The most unlabeled rows whose labels the audit shows to err at most that often.

        The guarantee holds, at confidence `level`, however often you add labels and ask again.
        Without enough rows from `suggest(audit=True)` none is accepted, and `n_more` says how
        many it takes.
        """
        with self._fitting:
            auditor, subsample = self.auditor(self.labels), self.pool.subsample
        found = auditor.accept(max_error, level)
        found = replace(found, rows=subsample.positions[found.rows])
        if not (outside := found.outside):
            return found

        def accepted(start: int, chunk: Any) -> tuple[Array, Array]:
            rows, probabilities = outside.accepted(start, chunk)
            return start + rows, probabilities

        parts = [(found.rows, found.probabilities), *subsample.source.map_chunks(accepted)]
        rows, probabilities = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(-probabilities.max(axis=1), kind="stable")
        rows, probabilities = rows[order], probabilities[order]
        labels = auditor.classes[probabilities.argmax(axis=1)]
        return replace(found, rows=rows, labels=labels, probabilities=probabilities, outside=None)

    def forecast(
        self, max_error: float = 0.05, level: float = 0.9, n: int | None = None
    ) -> AuditForecast:
        """How many audit rows `accept` takes, and what it will probably accept. Ask it first.

        `n` is the size of a first draw that you have in mind.
        """
        return self.auditor(self.labels).forecast(max_error, level, n)

    def auditor(self, labels: Labels, features: PoolFeatures | None = None) -> Auditor:
        """What `accept` asks. It keeps its fit while the labels stay the same."""
        with self._fitting:
            key = labels, features or self._prepared(labels)
            if self._auditor is None or self._auditor[0] != key:
                self._auditor = key, auditor_of(self.estimator, key[1], labels)
            return self._auditor[1]

    def find(self, label: Any = None, *, share: float | None = None) -> auto.Finding:
        """The unlabeled rows by their odds of a class, and what to expect of them.

        `label` may be left out while only one class has labels. `share` is its share of all rows,
        if that is known.
        """
        with self._fitting:
            features = self._prepared(all_labels := self.labels)
            index, pool = features.index, features.pool
        labels = pool.readable(all_labels)
        label = arguments.sought_class(label, labels.classes)
        if share is None:
            shares = getattr(self.estimator, "class_shares", None)
            shares = dict(shares) if shares is not None and hasattr(shares, "items") else {}
            share = next((v for name, v in shares.items() if str(name) == str(label)), None)
        y, origins = rejections.against(label, labels)
        with step("Ranking rows"):
            finding = auto.find(
                index,
                y,
                label,
                share=share,
                origins=origins,
                exclude=np.union1d(np.flatnonzero(pool.is_unreadable), labels.rejected_from(label)),
                subsample=None if pool.subsample.is_whole else pool.subsample,
                unlabeled=None,
                random_state=self.random_state,
            )
        self._leads = finding.leads, label
        return finding

    def reasons(self, fitted: Round | None = None) -> Reasons:
        """The columns and words that count, for the model as it is now or for an earlier round."""
        return _of_default(fitted or self.fit()).reasons

    def explain(self, row: int, label: Any = None) -> Explanation:
        """A row's nearest labeled rows, and what speaks for its likeliest class or for `label`."""
        label = None if label is None else arguments.find_class(label, self.classes)
        fitted = self.fit(self._positions(row).tolist())
        positions = fitted.pool.subsample.positions
        found = self.reasons(fitted).explain(int(positions.searchsorted(row)), label)
        neighbors = [other._replace(row=int(positions[other.row])) for other in found.neighbors]
        return replace(found, row=int(row), neighbors=neighbors)

    def clusters(self, n_clusters: int | None = None) -> list[Group]:
        """The clusters of the rows, largest first. Labels are counted, and do not move them."""
        with self._fitting:
            features = self._prepared(labels := self.labels)
            groups = features.clusters(n_clusters)
        y = labels.at(features.pool.subsample.positions).y
        return _among_all([group.with_labels(y) for group in groups], features.pool)

    def new_classes(self, fitted: Round | None = None) -> list[Group]:
        """Groups of rows that no label has reached, the likeliest to be a new class first."""
        fitted = fitted or self.fit()
        return _among_all(_of_default(fitted).new_classes, fitted.pool)

    def _prepared(self, labels: Labels, wanted: Sequence[int] = ()) -> PoolFeatures:
        """The features of a pool that suits these labels. The caller holds the lock."""
        if (pool := self.pool.prepared_for(labels, wanted)) is not self.pool:
            self._features = PoolFeatures(pool, self.random_state)
        return self._features

    def _choose(self, n: int, find_class: Any, closed: Array) -> Array:
        with self._fitting:
            labels, model = self.labels, None
            if find_class is not None and self.subsample:  # a rare class may hardly be in a sample
                rows = self.find(find_class).rows
                return rows[~np.isin(rows, np.concatenate([closed, labels.offered, labels.audit]))][
                    :n
                ]
            features = self._prepared(labels)
            labels = features.pool.readable(labels)
            if len(labels.classes) > 1 and isinstance(self.estimator, auto.SemiKernelClassifier):
                fitted = self.fit()
                model, labels, features = fitted.from_labels, fitted.labels, fitted.features
            now, positions = self.labels, features.pool.subsample.positions
            busy = np.concatenate([closed, now.offered, now.audit, now.order])
            with step("Choosing rows"):
                chosen = auto.suggest(
                    features.index,
                    labels.y if labels.classes else None,
                    n,
                    find_class=find_class,
                    exclude=np.flatnonzero(np.isin(positions, busy)),
                    model=model,
                    unlabeled=None,
                    random_state=self.random_state,
                )
            return positions[chosen]


def _of_default(fitted: Round) -> DefaultRound:
    if not isinstance(fitted, DefaultRound):
        raise InputError("Only the default classifier gives reasons and finds new classes.")
    return fitted


def _among_all(groups: list[Group], pool: Pool) -> list[Group]:
    positions = pool.subsample.positions
    return [replace(g, rows=positions[g.rows], typical=positions[g.typical]) for g in groups]
