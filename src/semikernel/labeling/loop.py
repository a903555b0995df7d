"""The labeling loop: ask which rows to label, take their labels, and learn."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from semikernel import auto
from semikernel.auto.finding import Finding, find
from semikernel.auto.out_of_core import is_out_of_core
from semikernel.core.alignment import aligned
from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.progress import step
from semikernel.core.rows import draw_seed
from semikernel.core.subsample import Subsample
from semikernel.core.types import Array, Rows, Seed
from semikernel.encoding.leaks import without_leaks
from semikernel.evaluation import Acceptance, Assessment, AuditForecast, Auditor, assess
from semikernel.evaluation.forecast import NO_MODEL_YET
from semikernel.evaluation.groups import Group
from semikernel.evaluation.reasons import Explanation, Reasons
from semikernel.labeling import arguments, rejections
from semikernel.labeling.accepting import auditor_of
from semikernel.labeling.dataset import Dataset
from semikernel.labeling.groups import GroupCache, among_all_rows
from semikernel.labeling.labels import Labels
from semikernel.labeling.log.editing import LabelEditing
from semikernel.labeling.log.log import LabelLog, Lock
from semikernel.labeling.log.rows import OneChunk, RowsByContent, content_of_rows
from semikernel.labeling.outputs import paths, several


@dataclass(frozen=True)
class Round:
    """A model, and the labels that it was fitted on. `all_labels` adds those of unreadable rows.

    If the model has also learned from "not this class", `uncorrected` is the fit before that.
    """

    model: auto.SemiKernelClassifier
    labels: Labels
    all_labels: Labels
    uncorrected: auto.SemiKernelClassifier | None = None

    @property
    def from_labels(self) -> auto.SemiKernelClassifier:
        """The fit on `labels` alone, for whatever holds labels out or asks for more."""
        return self.model if self.uncorrected is None else self.uncorrected


class LabelingLoop(LabelEditing):
    """Holds some rows, takes labels as they come, and keeps a model up to date with them.

    Rows are named by their position in X. Threads may share a loop, and adding a label never
    waits for a fit. Processes share their labels through a store.

    Parameters
    ----------
    X, y, columns, class_weight, class_shares, unlabeled
        As for `SemiKernelClassifier`; `y` may be None, or have any number of labels.
    store
        A file that keeps the labels. It is created, or read and continued.
    groups
        For each row, its patient, day or the like. `assess` holds a group's labels out together.
    annotator_name
        The name under which changes are recorded; by default the system's user name.

    Attributes
    ----------
    log : LabelLog
        All that was decided about the rows, by whom and when.
    data : Dataset or None
        The file, for a loop `from_file`.
    subsample : Subsample or None
        Where X stands among all rows, if it is just the labeled ones and a sample.
    latest : Round or None
        The last fit, which may be behind the labels. Reading it never waits.

    Examples
    --------
    >>> from semikernel.datasets import make_two_moons
    >>> X, truth = make_two_moons(300, noise=0.05)
    >>> loop = LabelingLoop(X)
    >>> rows = loop.suggest(4)
    >>> _ = loop.add_labels(rows, truth[rows])
    >>> loop.model.score(X, truth)
    1.0
    """

    def __new__(cls, X: Rows = None, *_: Any, **__: Any) -> Self:
        if is_out_of_core(X) and cls is LabelingLoop:
            return object.__new__(import_module("semikernel.labeling.large_loop").LargeLoop)
        return super().__new__(cls)

    def __init__(
        self,
        X: Rows,
        y: Any = None,
        random_state: Seed = 0,
        *,
        store: str | os.PathLike[str] | None = None,
        columns: Mapping[str, Any] | None = None,
        class_weight: Any = None,
        class_shares: Any = None,
        unlabeled: Any = "auto",
        groups: Any = None,
        annotator_name: str | None = None,
    ) -> None:
        self.X, y = aligned(X, y)
        start, marker = arguments.first_labels(self.X, y, unlabeled)
        super().__init__(LabelLog(start), marker)
        self.log.annotator = annotator_name or self.log.annotator
        self.data: Dataset | None = None
        self.subsample: Subsample | None = None
        self.target = name if isinstance(name := getattr(y, "name", None), str) else None
        self.random_state = (
            random_state if isinstance(random_state, int) else draw_seed(random_state)
        )
        self.estimator = auto.SemiKernelClassifier(
            columns=columns,
            class_weight=class_weight,
            class_shares=class_shares,
            unlabeled=None,
            random_state=self.random_state,
        )
        self.latest: Round | None = None
        self._index: auto.RowIndex | None = None
        self._reasons: Reasons | None = None
        self._groups = GroupCache()
        self._kinds: dict[str, Any] = {}
        self._n_given = -1
        self.groups = aligned(X, groups)[1]
        self._auditor: tuple[Labels, Auditor] | None = None
        self._fitting, self._choosing = Lock(), Lock()
        if store is not None:
            self.keep_in(store)

    @classmethod
    def from_file(
        cls,
        file: str | os.PathLike[str],
        target: str | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        class_weight: Any = None,
        class_shares: Any = None,
        random_state: Seed = 0,
        annotator_name: str | None = None,
        **settings: Any,
    ) -> Self:
        """A loop on a table file or a folder of images. `settings` are those of `Dataset`."""
        settings.setdefault("may_lack_target", True)
        if store is not None:  # it is read once, and needs all rows at hand
            files = paths(*several(settings.get("labels")))
            settings["labels"] = [f for f in files if f.resolve() != Path(store).resolve()]
            settings |= {"sample_seed": None, "awaits_store": True}
        data = Dataset(file, target or "label", **settings)
        loop = cls(data.X, None, random_state, columns=data.columns, groups=data.groups)
        loop.data, loop.target, loop.log = data, data.target, data.log
        loop.log.annotator = annotator_name or loop.log.annotator
        loop._kinds, loop._n_given = data.columns, _n_given(data.labels)  # its leaks are known
        loop.subsample = None if data.subsample.is_whole else data.subsample
        loop.estimator.set_params(class_weight=class_weight, class_shares=class_shares)
        if store is not None:
            loop.keep_in(store)
        return loop

    @property
    def index(self) -> auto.RowIndex:
        """All that is known of the rows without labels. It is built on first need.

        Only labels that show a column to be a leak make it anew.
        """
        with self._fitting:
            labels = self._readable_labels
            if (n_given := _n_given(labels)) != self._n_given:
                known = self._kinds or self.estimator.columns
                kinds = without_leaks(self.X, pd.factorize(labels.y)[0], known, labels.origins)
                self._index = self._index if kinds == self._kinds else None
                self._n_given, self._kinds = n_given, kinds
            if self._index is None:
                self._index = auto.RowIndex(self.X, self._kinds or None, self.random_state)
            return self._index

    @property
    def model(self) -> auto.SemiKernelClassifier:
        """The classifier for the labels as they are now."""
        return self.fit().model

    def keep_in(self, store: str | os.PathLike[str]) -> None:
        """Keep the labels in this file from now on, with those that were added so far."""
        if self.store is not None:
            raise InputError(f"This loop keeps its labels in {self.store.path} already.")
        if self.data is not None and self.subsample:
            raise InputError("This loop holds a sample of its file. Pass `store=` to `from_file`.")
        if self.data is None:
            own = {row: self.log.start.y[row] for row in self.log.start.order}
            rows = RowsByContent(OneChunk(content_of_rows(self.X)), own)
        else:
            rows = self.data.rows_by_content()
        self.log.keep_in(store, self.target, rows)

    def fit(self) -> Round:
        """Bring the model up to date, if a label has changed."""
        with self._fitting:
            given, last = self.labels, self.latest
            if last is None or last.labels.version != given.version:
                labels = given.without(self._skipped)
                arguments.require_two_classes(labels, self.target)
                with step("Fitting"):
                    fit = partial(self._fit_model, labels.classes, last and last.from_labels)
                    model = fit(labels.y, labels.origins)
                    corrected = rejections.corrected(model, labels, fit)
                self.latest = last = Round(corrected, labels, given, model)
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
        closed = np.union1d(self._positions(exclude), self._skipped)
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
                rows = np.append(
                    rows, self._choose(n - len(rows), find_class, np.union1d(closed, rows))
                )
            return self.offer(rows, origin, find_class) if remember else rows

    def assess(self) -> Assessment:
        """Estimated accuracy and counts, baselines, confusions, and the labels that look wrong."""
        return self.assess_round(self.fit())

    def assess_round(self, fitted: Round) -> Assessment:
        labels = fitted.labels
        settings = {"origins": labels.origins, "groups": self.groups}
        settings["n_rows"] = self.subsample and self.subsample.n_rows
        return assess(
            fitted.from_labels, self.index, labels.y, random_state=self.random_state, **settings
        )

    def accept(self, max_error: float = 0.05, level: float = 0.9) -> Acceptance:
        """The most unlabeled rows whose labels the audit shows to err at most that often.

        The guarantee holds, at confidence `level`, however often you add labels and ask again.
        Without enough rows from `suggest(audit=True)` none is accepted, and `n_more` says how
        many it takes.
        """
        return self.auditor(self.labels).accept(max_error, level)

    def forecast(
        self, max_error: float = 0.05, level: float = 0.9, n: int | None = None
    ) -> AuditForecast:
        """How many audit rows `accept` takes, and what it will probably accept. Ask it first.

        `n` is the size of a first draw that you have in mind.
        """
        return self.auditor(self.labels).forecast(max_error, level, n)

    def auditor(self, labels: Labels) -> Auditor:
        """What `accept` asks. It keeps its fit while the labels stay the same."""
        if (kept := self._auditor) is None or kept[0] is not labels:
            X, estimator = self.index, self.estimator
            if self.subsample:  # it fits on some of the rows, whose columns are read as all are
                X, estimator = self.X, clone(estimator).set_params(columns=self._kinds or None)
            auditor = auditor_of(estimator, X, labels, self._skipped, self.subsample)
            kept = self._auditor = labels, auditor
        return kept[1]

    def find(self, label: Any = None, *, share: float | None = None) -> Finding:
        """The unlabeled rows by their odds of a class, and what to expect of them.

        `label` may be left out while only one class has labels. `share` is its share of all rows,
        if that is known.
        """
        labels = self._readable_labels
        label = arguments.sought_class(label, labels.classes)
        if share is None:
            shares: Any = self.estimator.class_shares
            shares = dict(shares) if hasattr(shares, "items") else {}
            share = next((v for name, v in shares.items() if str(name) == str(label)), None)
        y, origins = rejections.against(label, labels)
        with step("Ranking rows"):
            finding = find(
                self.index,
                y,
                label,
                share=share,
                origins=origins,
                exclude=np.union1d(self._skipped, labels.rejected_from(label)),
                subsample=self.subsample,
                unlabeled=None,
                random_state=self.random_state,
            )
        self._leads = np.arange(0) if self.subsample else finding.leads, label
        return finding

    def reasons(self, fitted: Round | None = None) -> Reasons:
        """The columns and words that count, for the model as it is now or for an earlier round."""
        fitted, reasons = fitted or self.fit(), self._reasons
        if reasons is None or reasons.model is not fitted.model:
            reasons = Reasons(fitted.model, self.X, fitted.labels.y, self.random_state)
        self._reasons = reasons
        return reasons

    def explain(self, row: int, label: Any = None) -> Explanation:
        """A row's nearest labeled rows, and what speaks for its likeliest class or for `label`."""
        label = None if label is None else arguments.find_class(label, self.classes)
        return self.reasons().explain(row, label)

    def clusters(self, n_clusters: int | None = None) -> list[Group]:
        """The clusters of the rows, largest first. Labels are counted, and do not move them."""
        y, groups = self.labels.y, self._groups.clusters(self.index, n_clusters)
        return among_all_rows([group.with_labels(y) for group in groups], self.subsample)

    def new_classes(self, fitted: Round | None = None) -> list[Group]:
        """Groups of rows that no label has reached, the likeliest to be a new class first."""
        fitted = fitted or self.fit()
        groups = self._groups.new_classes(self.index, fitted.from_labels, fitted.labels.y)
        return among_all_rows(groups, self.subsample)

    def serve(self, **options: Any) -> Any:
        """Label in the browser; in a notebook, the page shows inline."""
        if self.subsample:
            raise InputError("The page needs all rows in memory. Give the loop a sample of them.")
        return import_module("semikernel.web").serve(self, **options)  # a layer above this one

    @property
    def _skipped(self) -> Array:
        return np.flatnonzero([] if self.data is None else self.data.is_unreadable)

    @property
    def _readable_labels(self) -> Labels:
        return self.labels.without(self._skipped)

    def _fit_model(
        self, classes: list[Any], previous: Any, y: Array, origins: Array
    ) -> auto.SemiKernelClassifier:
        model, index = arguments.with_known_classes(clone(self.estimator), classes), self.index
        previous = previous if previous is not None and previous.encoder_ is index.encoder else None
        named = pd.Series(y, name=self.target, dtype=object)
        return model.fit(index, named, origins=origins, previous=previous)

    def _choose(self, n: int, find_class: Any, closed: Array) -> Array:
        with self._fitting:
            labels, model = self._readable_labels, None
            if len(labels.classes) > 1:
                model, labels = (fitted := self.fit()).from_labels, fitted.labels
            now = self.labels
            busy = [closed, now.offered, now.audit, np.flatnonzero(now.is_labeled)]
            with step("Choosing rows"):
                return auto.suggest(
                    self.index,
                    labels.y if labels.classes else None,
                    n,
                    find_class=find_class,
                    exclude=np.concatenate(busy),
                    model=model,
                    unlabeled=None,
                    random_state=self.random_state,
                )


def _n_given(labels: Labels) -> int:
    return int(np.sum(labels.origins[labels.order] == Origin.GIVEN))
