"""A loop that several people label at once. No method here waits for a model."""

import threading
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from semikernel.core.errors import InputError
from semikernel.core.labels import Origin
from semikernel.core.types import Array
from semikernel.labeling import arguments
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import Loop
from semikernel.web.labeling import messages, query
from semikernel.web.labeling.advice import advise
from semikernel.web.labeling.cards import RowCards
from semikernel.web.labeling.classes import ClassStyles, class_for, in_order, name_of
from semikernel.web.labeling.exports import ExportPlan
from semikernel.web.labeling.jobs import MAX_ERRORS, GuessRequest
from semikernel.web.labeling.messages import Card, ChangeReply, ChosenGuarantee, SessionStatus
from semikernel.web.labeling.sampler import ORIGINS, Lease, Leases, StrategySampler
from semikernel.web.labeling.scheduler import JobScheduler
from semikernel.web.labeling.storage import AccuracyHistory, memorize, recall, store_for
from semikernel.web.labeling.worker import WorkerProcess
from semikernel.web.routing import action

#: The most rows in a grid. The page leaves out those that do not fit its screen.
GRID_ROWS = 32
#: The most rows in the answer to a search.
MAX_LISTED = 3000
#: Seconds to wait for a store that another program holds, before the page says so.
STORE_PATIENCE = 4
USUAL_GUARANTEE = ChosenGuarantee(max_error=0.05, is_required=False)


class LabelingSession:
    """Hands out rows to tabs, takes their labels, and tells how it is going.

    Its methods may be called from any thread.
    """

    def __init__(self, loop: Loop, plan: ExportPlan) -> None:
        self.loop, self.store, self.plan = loop, store_for(loop), plan
        plan.files(loop)  # a mistake in them should not wait until the work is done
        self.rows = RowCards(loop)
        self._sampler = StrategySampler(loop)
        self._leases = Leases()
        self._styles = ClassStyles(self.store)
        self._lock = threading.RLock()
        self._serials = count()
        self._guarantee = recall(self.store, "guarantee", ChosenGuarantee) or USUAL_GUARANTEE
        if max_error := plan.max_error:
            self._guarantee = ChosenGuarantee(max_error, is_required=True)
        self.scheduler = JobScheduler(
            self._start_worker,
            AccuracyHistory(self.store),
            self._guess_request(loop.labels),
            self._guarantee.max_error,
        )
        self._patience, loop.log.database.patience = loop.log.database.patience, STORE_PATIENCE

    def close(self) -> None:
        self.scheduler.close()
        self.loop.log.database.patience = self._patience

    @action
    def about(self) -> messages.SessionInfo:
        data, rows = self.loop.data, self.rows
        has_file = data is not None and str(data.file) != "-"
        return messages.SessionInfo(
            name=data.file.resolve().name if data is not None and has_file else "Rows",
            target=self.loop.target or "label",
            store=str(self.store),
            rows=len(rows.numbers),
            example=query.example(rows.columns, rows.readable, rows.prose),
            title=rows.title,
            leaks=rows.leaks,
        )

    @action
    def status(self, request: messages.TabRequest) -> SessionStatus:
        """A tab asks for this every second, which renews the lease on its rows."""
        with self._lock:
            lease, labels, scheduler = self.lease_of(request.tab), self.loop.labels, self.scheduler
            scheduler.request_guesses(self._guess_request(labels))
            summary, problems = scheduler.summary, scheduler.problems
            n_suspects, audit = len(self._suspects(labels)), self._sampler.count_audit(labels)
            history, max_error = scheduler.history.of(summary.measure), self._guarantee.max_error
            assessed_errors = [level.max_error for level in summary.acceptance]
            ranking = scheduler.guesses.rankings.get(lease.wanted)
            return SessionStatus(
                serial=next(self._serials),
                version=labels.version,
                fitted=scheduler.guesses.version,
                labeled=len(labels.order),
                classes=self._classes(labels),
                activity=scheduler.activity,
                problem=problems.get("learning") or problems.get("assessing", ""),
                map_problem=problems.get("mapping", ""),
                maps=scheduler.n_maps,
                others=len(self._leases) - 1,
                accuracy=summary.accuracy,
                measure=summary.measure,
                basis=summary.basis,
                suspects=n_suspects,
                queued=len(labels.queued),
                audit=audit,
                left=ranking.left if ranking else None,
                guarantee=self._guarantee,
                errors=sorted({*MAX_ERRORS, max_error, *assessed_errors}),
                advice=advise(labels, summary, history, n_suspects, audit, max_error),
            )

    @action
    def progress(self) -> messages.ProgressReply:
        scheduler, summary = self.scheduler, self.scheduler.summary
        scheduler.assess_soon()
        return messages.ProgressReply(
            history=scheduler.history.of(summary.measure),
            counts=summary.counts,
            acceptance=summary.acceptance,
            is_exporting=scheduler.is_pending("exporting"),
            export_problem=scheduler.problems.get("exporting", ""),
            exported=scheduler.exported,
        )

    def lease_of(self, tab: str) -> Lease:
        with self._lock:
            return self._leases.renew(tab)

    @action
    def leave(self, request: messages.TabRequest) -> None:
        with self._lock:
            self._leases.release(request.tab)

    @action
    def sample(self, request: messages.SampleRequest) -> messages.SampleReply:
        """The next row for a tab, or a grid of rows, which no other tab gets meanwhile."""
        strategy = request.strategy
        n_shown = GRID_ROWS if strategy == "grid" else 1
        n_leased = 2 if strategy != "grid" and self.rows.has_pictures else n_shown
        with self._lock:
            lease, labels, scheduler = self.lease_of(request.tab), self.loop.labels, self.scheduler
            wanted = next((label for label in labels.counts if str(label) == request.name), None)
            lease.turn_to(strategy, wanted)
            self._sampler.skipped[strategy].update(self._positions(request.skipped).tolist())
            scheduler.request_guesses(self._guess_request(labels))
            is_waiting = scheduler.is_assessing if strategy == "wrong" else scheduler.is_guessing
            held = self._leases.held_by_others(lease)
            if strategy == "wrong":
                rows = [row for row in self._suspects(labels) if row not in held]
            else:
                chosen = self._positions(request.rows)
                rows = self._sampler.choose(lease, held, scheduler.guesses, chosen, n_leased)
            if not rows and strategy in ("wrong", "audit"):  # the person now waits for the result
                scheduler.assess_soon()
            if again := self._sampler.still_due(lease, held, self._positions(request.first)):
                rows = again if strategy == "grid" else [*dict.fromkeys([*again, *rows])]
            lease.shown, lease.upcoming = rows[:n_shown], rows[n_shown:n_leased]
            cards = [self.card(row, labels) for row in lease.shown]
            if strategy == "audit":  # a label that came with many others would sway the answer
                cards = [replace(card, label=None, is_audit=True, guesses=[]) for card in cards]
            is_waiting &= strategy in ("class", "grid", "wrong")
            return messages.SampleReply(cards, lease.upcoming, is_waiting)

    @action
    def unskip(self, request: messages.UnskipRequest) -> SessionStatus:
        """Let skipped rows come again."""
        with self._lock:
            skipped = self._sampler.skipped[request.strategy]
            skipped -= set(skipped if request.rows is None else request.rows)
            return self.status(request)

    @action
    def cards(self, request: messages.CardsRequest) -> list[Card]:
        labels, rows = self.loop.labels, self._positions(request.rows[:MAX_LISTED])
        return [self.card(row, labels, request.columns) for row in rows.tolist()]

    def card(self, row: int, labels: Labels, first_columns: Sequence[str] = ()) -> Card:
        """A row with its label and the model's guesses. An audit row never shows a guess."""
        important = [*dict.fromkeys([*first_columns, *self.scheduler.columns])]
        texts, fields, n_omitted = self.rows.content(row, important)
        known = {str(label) for label in labels.counts}
        rejected = {*map(str, labels.rejected.get(row, ()))} & known
        is_audit = labels.origins[row] == Origin.AUDIT
        guesses = [] if is_audit else self._guesses(row, labels)
        return Card(
            row=row,
            number=int(self.rows.numbers[row]),
            has_picture=self.rows.has_pictures,
            texts=texts,
            fields=fields,
            omitted=n_omitted,
            label=name_of(labels.y[row]),
            origin=labels.origins[row],
            annotator=labels.annotators.get(row),
            former=name_of(labels.queued.get(row)),
            rejected=sorted(rejected),
            is_audit=is_audit,
            guesses=[guess for guess in guesses if guess[0] in known - rejected],
        )

    @action
    def search(self, request: messages.SearchRequest) -> messages.SearchReply:
        terms = query.parse(request.query, self.rows.columns)
        rows = self.rows.matching(request.query)
        rows = rows[np.argsort(self.loop.labels.is_labeled[rows], kind="stable")]
        sought = [term for term in terms if term.sign in (":", "=") and not term.is_negated]
        return messages.SearchReply(
            rows=rows[:MAX_LISTED].tolist(),
            total=len(rows),
            words=[term.value for term in sought if term.value],
            columns=[term.column for term in terms if term.column],
        )

    def rows_of(self, hits: messages.Hits) -> Array:
        if hits.query is None:
            return np.unique(self._positions(hits.rows))
        return self.rows.matching(hits.query)

    @action
    def tally(self, request: messages.Hits) -> messages.TallyReply:
        """How many of the hits have each label, or none."""
        labels, rows = self.loop.labels, self.rows_of(request)
        counts = Counter(map(str, labels.y[rows[labels.is_labeled[rows]]]))
        return messages.TallyReply(len(rows) - counts.total(), counts.most_common())

    @action
    def labeled(self, request: messages.LabeledRequest) -> list[int]:
        """The rows that have a label, the latest first."""
        labels = self.loop.labels
        rows = labels.order[::-1].tolist()
        return [row for row in rows if request.name in (None, str(labels.y[row]))]

    @action
    def label(self, request: messages.LabelRequest) -> ChangeReply:
        """Give a class to rows that a person has seen. They are on disk on return."""
        loop, name = self.loop, request.name
        with self._lock, loop.log.one_change():
            label = None if name is None else self._class_for(name, request.is_known)
            rejected = self._positions(request.rejected)
            change, n_saved = self._label_seen(request, label)
            if len(rejected := rejected[~loop.labels.is_labeled[rejected]]):
                loop.reject_class(rejected, label)
        return ChangeReply(change, name_of(label), n_saved, len(rejected), self.status(request))

    @action
    def label_all(self, request: messages.LabelAllRequest) -> ChangeReply:
        """Give a class to hits, seen or not. The audit still asks for its rows among them."""
        rows = self.rows_of(request.hits)
        with self._lock:
            label, labels = self._class_for(request.name, request.is_known), self.loop.labels
            is_free = ~labels.is_labeled[rows]
            is_other = ~is_free & (labels.y[rows] != label)
            if request.n_replaced not in (0, is_other.sum()):
                raise InputError(
                    "The labels of these rows have changed meanwhile. Look at them again."
                )
            rows = rows[is_free | is_other] if request.n_replaced else rows[is_free]
            rows = rows[~np.isin(rows, labels.rejected_from(label))]
            change = self.loop.add_labels(rows, label, Origin.SEARCHED.value)
            return ChangeReply(change.number, str(label), len(rows), 0, self.status(request))

    @action
    def rename(self, request: messages.RenameRequest) -> ChangeReply:
        """Give a class another name. If that is a class already, the two merge."""
        with self._lock:
            classes = self.loop.classes
            former = arguments.find_class(request.old, classes)
            label = class_for(request.name, [other for other in classes if other != former])
            self._styles.of(self.loop.labels)
            change = self.loop.rename_class(former, label)
            self._styles.hand_over(former, label)
            return ChangeReply(change.number, str(label), len(change.rows), 0, self.status(request))

    @action
    def retire(self, request: messages.RetireRequest) -> ChangeReply:
        """Take back the labels of a class. Its rows then come by the strategy "queue"."""
        with self._lock:
            change = self.loop.retire_class(request.name)
            return ChangeReply(change.number, None, len(change.rows), 0, self.status(request))

    @action
    def undo(self, request: messages.UndoRequest) -> messages.UndoReply:
        with self._lock:
            self._styles.of(self.loop.labels)
            rows = self.loop.undo(request.change).rows.tolist()
            self._styles.forget_undone(self.loop.labels)
            return messages.UndoReply(rows, self.status(request))

    @action
    def choose_guarantee(self, request: messages.GuaranteeRequest) -> SessionStatus:
        with self._lock:
            guarantee = ChosenGuarantee(request.max_error, request.is_required)
            memorize(self.store, "guarantee", guarantee)
            self._guarantee, self.scheduler.max_error = guarantee, request.max_error
            return self.status(request)

    @action
    def start_audit(self, request: messages.AuditRequest) -> SessionStatus:
        """Draw all of the audit's rows at once, which fixes the size that is tested."""
        with self._lock:
            drawn = self.loop.suggest(request.n, audit=True)
            self.loop.release(drawn)  # the leases keep tabs apart
            return self.status(request)

    @action
    def find_groups(self) -> None:
        """Start to look for groups of like rows, unless that was done with these labels."""
        self.scheduler.find_groups()

    @action
    def groups(self) -> messages.GroupsReply:
        scheduler, labels = self.scheduler, self.loop.labels
        is_waiting = scheduler.is_pending("grouping")
        groups = [] if is_waiting else [group.with_labels(labels) for group in scheduler.groups]
        return messages.GroupsReply(groups, is_waiting, scheduler.problems.get("grouping", ""))

    @action
    def draw_map(self, request: messages.MapRequest) -> None:
        if request.anew or self.scheduler.embedding is None:
            self.scheduler.draw_map()

    def map_points(self) -> bytes:
        if self.scheduler.embedding is None:
            raise InputError("The map has not been drawn yet.")
        with self._lock:
            labels = self.loop.labels
            numbers = {name: style.number for name, style in self._styles.of(labels).items()}
            return self.scheduler.embedding.packed(labels, self.scheduler.guesses, numbers)

    @action
    def export(self, request: messages.ExportRequest) -> None:
        """Start to write the table, the model and the report."""
        arguments.require_two_classes(self.loop.labels, self.loop.target)
        self.scheduler.export(
            self.plan.files(self.loop), self.plan.with_guarantee(request.max_error)
        )

    def _label_seen(self, request: messages.LabelRequest, label: Any) -> tuple[int, int]:
        """Label the rows that still have the label that was seen. Gives the change, and a count."""
        labels, strategy, rows = self.loop.labels, request.strategy, self._positions(request.rows)
        # The queue of a retired class shows audit rows as the audit did: singly, without a guess.
        is_requeued = (strategy == "queue") & (labels.origins[rows] == Origin.AUDIT)
        is_answer = np.isin(rows, labels.awaiting_audit) & (is_requeued | (strategy == "audit"))
        pairs = zip(labels.y[rows], arguments.one_a_row(request.seen, len(rows)), strict=True)
        is_seen = np.array([name_of(now) in (then, name_of(label)) for now, then in pairs], bool)
        rows, is_answer = rows[is_seen | is_answer], is_answer[is_seen | is_answer]

        # Only a draw makes an audit row, and a second look leaves the origin as it is.
        is_reviewed = labels.is_labeled[rows] & ~is_answer
        is_queued = np.isin(rows, [*labels.queued]) & ~np.isin(rows, labels.audit)
        origin = Origin.SEARCHED if strategy == "audit" else ORIGINS[strategy]
        origins = np.where(is_answer, Origin.AUDIT.value, origin.value)
        origins = np.where(is_reviewed | is_queued, labels.origins[rows], origins)

        is_new = ~is_reviewed | (labels.y[rows] != label)
        sought = self.lease_of(request.tab).wanted if strategy in ("class", "grid") else None
        change = self.loop.add_labels(rows[is_new], label, origins[is_new], sought=sought)
        if label is not None:
            self.loop.keep_labels(rows[is_reviewed])
        return change.number, len(rows)

    def _classes(self, labels: Labels) -> list[messages.ClassInfo]:
        styles = self._styles.of(labels)
        named = [(str(label), n, styles[str(label)]) for label, n in in_order(labels.counts)]
        return [
            messages.ClassInfo(name, n, style.number, style.color, style.key)
            for name, n, style in named
        ]

    def _class_for(self, name: str, is_known: bool) -> Any:
        label = class_for(name, classes := self.loop.classes)
        if is_known and label not in classes:
            raise InputError(f"{name} is no longer a class: it was renamed, merged or retired.")
        return label

    def _guesses(self, row: int, labels: Labels) -> list[tuple[str, float]]:
        if labels.is_labeled[row]:  # the model has seen the label, and would only repeat it
            suspect = self.scheduler.summary.suspects.get(row)
            return [(suspect.likely, suspect.confidence)] if suspect else []
        return self.scheduler.guesses.of(row) if self._sampler.is_readable[row] else []

    def _suspects(self, labels: Labels) -> list[int]:
        return self._sampler.open_suspects(self.scheduler.summary.suspects, labels)

    def _positions(self, rows: Sequence[int]) -> Array:
        return arguments.positions(list(rows), len(self.rows.numbers))

    def _guess_request(self, labels: Labels) -> GuessRequest:
        skipped = frozenset(self._sampler.skipped["informative"])
        return GuessRequest(labels.version, self._leases.wanted_classes(), skipped)

    def _start_worker(self) -> WorkerProcess:
        with self._lock:  # no label may arrive while the loop is being copied
            return WorkerProcess(self.loop)
