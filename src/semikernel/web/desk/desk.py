"""A loop that several people label at once. No method here waits for a model."""

import threading
from collections import Counter
from dataclasses import asdict
from itertools import count
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.labeling import arguments
from semikernel.labeling.labels import Labels
from semikernel.labeling.loop import LabelingLoop
from semikernel.web.desk import recording, search
from semikernel.web.desk.advice import advise
from semikernel.web.desk.cards import RowCards
from semikernel.web.desk.classes import ClassStyles, class_for, in_order, name_of
from semikernel.web.desk.dealer import Dealer, origin_of
from semikernel.web.desk.exporting import ExportPlan
from semikernel.web.desk.hands import Hand, Hands
from semikernel.web.desk.history import History
from semikernel.web.desk.learner import Learner, Wishes
from semikernel.web.desk.opening import store_for
from semikernel.web.desk.preferences import memorize, recall
from semikernel.web.desk.verdict import MAX_ERRORS
from semikernel.web.desk.worker import Worker

#: The most rows in a grid. The page leaves out those that do not fit its screen.
GRID_ROWS = 32
#: The most rows in the answer to a search.
MAX_LISTED = 3000
#: Seconds to wait for a store that another program holds, before the page says so.
STORE_PATIENCE = 4
USUAL_MAX_ERROR = 0.05


class Desk:
    """Deals rows to tabs, takes their labels, and tells how it is going.

    Methods may be called from any thread, and take and return plain values. A `tab` is any text by
    which one open page names itself. Classes are named by their text.
    """

    def __init__(self, loop: LabelingLoop, plan: ExportPlan) -> None:
        self.loop, self.store, self.plan = loop, store_for(loop), plan
        plan.files(loop)  # a mistake in them should not wait until the work is done
        self.rows, self._dealer = RowCards(loop), Dealer(loop)
        self._hands, self._styles, self._lock = Hands(), ClassStyles(self.store), threading.RLock()
        self._serials = count()
        usual = {"maxError": USUAL_MAX_ERROR, "isRequired": False}
        self._guarantee = recall(self.store, "guarantee", usual)
        if max_error := plan.settings.get("max_error"):
            self._guarantee = {"maxError": max_error, "isRequired": True}
        wishes, max_error = self._wishes(loop.labels), self._guarantee["maxError"]
        self.learner = Learner(self._start_worker, History(self.store), wishes, max_error)
        self._patience, loop.log.database.patience = loop.log.database.patience, STORE_PATIENCE

    def close(self) -> None:
        self.learner.close()
        self.loop.log.database.patience = self._patience

    def about(self) -> dict[str, Any]:
        data, rows = self.loop.data, self.rows
        has_file = data is not None and str(data.file) != "-"
        return {
            "name": data.file.resolve().name if data is not None and has_file else "Rows",
            "target": self.loop.target or "label",
            "store": str(self.store),
            "rows": len(rows.numbers),
            "example": search.example(rows.columns, rows.readable, rows.prose),
            "title": rows.title,
            "leaks": rows.leaks,
        }

    def status(self, tab: str) -> dict[str, Any]:
        """What every view shows. A tab asks for it every second, which keeps its rows its own."""
        with self._lock:
            hand, labels, learner = self._hands.of(tab), self.loop.labels, self.learner
            learner.wish(self._wishes(labels))
            verdict, problems = learner.verdict, learner.problems
            n_suspects, audit = len(self._doubted(labels)), self._dealer.count_audit(labels)
            history, max_error = learner.history.of(verdict.measure), self._guarantee["maxError"]
            advice = advise(labels, verdict, history, n_suspects, audit, max_error)
            ranking = learner.guesses.found.get(hand.wanted)
            return {
                "serial": next(self._serials),
                "version": labels.version,
                "labeled": len(labels.order),
                "classes": self._classes(labels),
                "activity": learner.activity,
                "problem": problems.get("learning") or problems.get("judging", ""),
                "mapProblem": problems.get("mapping", ""),
                "fitted": learner.guesses.version,
                "maps": learner.n_maps,
                "others": len(self._hands) - 1,
                "accuracy": verdict.accuracy,
                "measure": verdict.measure,
                "basis": verdict.basis,
                "suspects": n_suspects,
                "queued": len(labels.queued),
                "audit": audit._asdict(),
                "left": ranking and ranking.left | {"name": str(hand.wanted)},
                "guarantee": self._guarantee,
                "errors": sorted(
                    {*MAX_ERRORS, max_error, *(a["maxError"] for a in verdict.acceptance)}
                ),
                "advice": [step._asdict() for step in advice],
            }

    def progress(self) -> dict[str, Any]:
        learner, verdict = self.learner, self.learner.verdict
        learner.judge_soon()
        export = {
            "isRunning": learner.is_asked("exporting"),
            "problem": learner.problems.get("exporting", ""),
        }
        return {
            "history": learner.history.of(verdict.measure),
            "counts": verdict.counts,
            "acceptance": verdict.acceptance,
            "export": export | asdict(learner.exported),
        }

    def hand_of(self, tab: str) -> Hand:
        with self._lock:
            return self._hands.of(tab)

    def leave(self, tab: str) -> None:
        with self._lock:
            self._hands.drop(tab)

    def deal(
        self,
        tab: str,
        way: str,
        name: str | None = None,
        rows: list[int] | None = None,
        skipped: list[int] | None = None,
        first: list[int] | None = None,
    ) -> dict[str, Any]:
        """The next row for a tab, or a grid of rows, which no other tab gets meanwhile.

        `name` is the class of the ways "class" and "grid", and `rows` are those of "chosen". The
        `skipped` rows do not come again in this way. The rows of an undone step come `first`.
        """
        origin_of(way)
        with self._lock:
            hand, labels, learner = self._hands.of(tab), self.loop.labels, self.learner
            hand.turn_to(way, next((label for label in labels.counts if str(label) == name), None))
            self._dealer.skipped[way].update(self._positions(skipped or []).tolist())
            learner.wish(self._wishes(labels))
            is_waiting = learner.is_judging if way == "wrong" else learner.is_guessing
            held, n_shown = self._hands.held_by_others(hand), GRID_ROWS if way == "grid" else 1
            n = n_shown + (way != "grid" and self.rows.has_pictures)
            if way == "wrong":
                dealt = [row for row in self._doubted(labels) if row not in held]
            else:
                chosen = self._positions(rows or [])
                dealt = self._dealer.choose(hand, held, learner.guesses, chosen, n)
            if not dealt and way in ("wrong", "audit"):  # the person now waits for the verdict
                learner.judge_soon()
            if again := self._dealer.still_due(hand, held, self._positions(first or [])):
                dealt = again if way == "grid" else [*dict.fromkeys([*again, *dealt])]
            hand.shown, hand.upcoming = dealt[:n_shown], dealt[n_shown:n]
            cards = self.cards(hand.shown)
            if way == "audit":  # a label from a bulk would sway the answer
                cards = [card | {"label": None, "isAudit": True, "guesses": []} for card in cards]
            return {
                "cards": cards,
                "upcoming": hand.upcoming,
                "isWaiting": is_waiting and way in ("class", "grid", "wrong"),
            }

    def unskip(self, tab: str, way: str, rows: list[int] | None = None) -> dict[str, Any]:
        """Let these skipped rows, or all, come again in that way."""
        origin_of(way)
        with self._lock:
            skipped = self._dealer.skipped[way]
            skipped -= set(skipped if rows is None else rows)
            return self.status(tab)

    def cards(self, rows: list[int], columns: list[str] | None = None) -> list[dict[str, Any]]:
        """Rows with their labels and the model's guesses. An audit row never shows a guess.

        The `columns` that a search has named come first.
        """
        labels, cards = self.loop.labels, []
        important = [*dict.fromkeys([*(columns or []), *self.learner.columns])]
        known = {str(label) for label in labels.counts}
        for row in self._positions(rows[:MAX_LISTED]).tolist():
            rejected = {*map(str, labels.rejected.get(row, ()))} & known
            is_audit = labels.origins[row] == Origin.AUDIT
            guesses = [] if is_audit else self._guesses(row, labels)
            more = {
                "label": name_of(labels.y[row]),
                "origin": labels.origins[row],
                "annotator": labels.annotators.get(row),
                "former": name_of(labels.queued.get(row)),
                "rejected": sorted(rejected),
                "isAudit": is_audit,
                "guesses": [guess for guess in guesses if guess[0] in known - rejected],
            }
            cards.append(self.rows.content(row, important) | more)
        return cards

    def search(self, query: str) -> dict[str, Any]:
        """The rows that match, the unlabeled ones first."""
        terms, rows = search.parse(query, self.rows.columns), self.rows.matching(query)
        rows = rows[np.argsort(self.loop.labels.is_labeled[rows], kind="stable")]
        words = [t.value for t in terms if t.sign in (":", "=") and t.value and not t.is_negated]
        columns = [term.column for term in terms if term.column]
        listed = rows[:MAX_LISTED].tolist()
        return {"rows": listed, "total": len(rows), "words": words, "columns": columns}

    def hits(self, query: str | None, rows: list[int] | None) -> Array:
        """All rows that a `query` finds, or else these `rows`."""
        return (
            np.unique(self._positions(rows or [])) if query is None else self.rows.matching(query)
        )

    def tally(self, query: str | None = None, rows: list[int] | None = None) -> dict[str, Any]:
        """How many of the hits of a `query`, or of some `rows`, have each label or none."""
        labels, found = self.loop.labels, self.hits(query, rows)
        counts = Counter(map(str, labels.y[found[labels.is_labeled[found]]]))
        return {"unlabeled": len(found) - counts.total(), "labels": counts.most_common()}

    def labeled(self, name: str | None = None) -> list[int]:
        """The rows that have this label, or any, the latest first."""
        labels = self.loop.labels
        return [row for row in labels.order[::-1].tolist() if name in (None, str(labels.y[row]))]

    def label(
        self,
        tab: str,
        rows: list[int],
        name: str | None,
        seen: list[str | None],
        way: str,
        rejected: list[int] | None = None,
        is_known: bool = False,
    ) -> dict[str, Any]:
        """Give rows a class, or with `None` take their labels back. They are on disk on return.

        `seen` is each row's label as the person saw it. A row that has another by now is left.
        The rows `rejected` were marked as not of this class, in the same step. If the page
        offered the class as one that `is_known`, and it has gone since, nothing is saved.
        """
        loop = self.loop
        with self._lock, loop.log.one_change():
            label = None if name is None else self._class_for(name, is_known)
            sought = self._hands.of(tab).wanted if way in ("class", "grid") else None
            given, others = self._positions(rows), self._positions(rejected or [])
            change, n_saved = recording.label_seen(loop, given, label, seen, way, sought)
            if len(others := others[~loop.labels.is_labeled[others]]):
                loop.reject_class(others, label)
        return self._changed(tab, change, label, n_saved) | {"rejected": len(others)}

    def label_all(
        self,
        tab: str,
        name: str,
        query: str | None = None,
        rows: list[int] | None = None,
        n_replaced: int = 0,
        is_known: bool = False,
    ) -> dict[str, Any]:
        """Give a class to the unlabeled hits of a `query`, or to the unlabeled ones of `rows`.

        To replace their other labels too, `n_replaced` is the number that the person agreed to.
        """
        found = self.hits(query, rows)
        with self._lock:
            label = self._class_for(name, is_known)
            change, n_saved = recording.label_unseen(self.loop, found, label, n_replaced)
            return self._changed(tab, change, label, n_saved)

    def rename(self, tab: str, old: str, name: str) -> dict[str, Any]:
        """Give a class another name. If that is a class already, the two merge."""
        with self._lock:
            classes = self.loop.classes
            former = arguments.find_class(old, classes)
            label = class_for(name, [other for other in classes if other != former])
            self._styles.of(self.loop.labels)
            change = self.loop.rename_class(former, label)
            self._styles.hand_over(former, label)
            return self._changed(tab, change.number, label, len(change.rows))

    def retire(self, tab: str, name: str) -> dict[str, Any]:
        """Take back the labels of a class. Its rows wait in the way "queue"."""
        with self._lock:
            change = self.loop.retire_class(name)
            return self._changed(tab, change.number, None, len(change.rows))

    def undo(self, tab: str, change: int) -> dict[str, Any]:
        with self._lock:
            self._styles.of(self.loop.labels)
            rows = self.loop.undo(change).rows.tolist()
            self._styles.forget_undone(self.loop.labels)
            return {"rows": rows, "status": self.status(tab)}

    def choose_guarantee(self, tab: str, max_error: float, is_required: bool) -> dict[str, Any]:
        """Keep an error bound, and whether an export leaves the rows blank that miss it."""
        if not 0 < max_error < 1:
            raise InputError("An error bound lies between 0 and 1.")
        with self._lock:
            guarantee = {"maxError": max_error, "isRequired": is_required}
            memorize(self.store, "guarantee", guarantee)
            self._guarantee, self.learner.max_error = guarantee, max_error
            return self.status(tab)

    def start_audit(self, tab: str, n: int) -> dict[str, Any]:
        """Draw rows until `n` wait for their answer. One draw fixes the size that is tested."""
        with self._lock:
            self.loop.release(self.loop.suggest(n, audit=True))  # the hands keep tabs apart
            return self.status(tab)

    def find_groups(self) -> None:
        """Start to look for groups of like rows, unless that was done with these labels."""
        self.learner.find_groups()

    def groups(self) -> dict[str, Any]:
        learner, labels = self.learner, self.loop.labels
        is_waiting = learner.is_asked("grouping")
        found = [] if is_waiting else [group.describe(labels) for group in learner.groups]
        return {
            "groups": found,
            "isWaiting": is_waiting,
            "problem": learner.problems.get("grouping", ""),
        }

    def draw_map(self, anew: bool = False) -> None:
        if anew or self.learner.atlas is None:
            self.learner.draw_map()

    def map_points(self) -> bytes:
        if self.learner.atlas is None:
            raise InputError("The map has not been drawn yet.")
        with self._lock:
            labels = self.loop.labels
            numbers = {name: style.number for name, style in self._styles.of(labels).items()}
            return self.learner.atlas.packed(labels, self.learner.guesses, numbers)

    def export(self, max_error: float | None = None) -> None:
        """Start to write the table, the model and the report, at the page's bound."""
        arguments.require_two_classes(self.loop.labels, self.loop.target)
        settings = self.plan.settings | {"max_error": max_error}
        if max_error is not None:
            settings.pop("min_confidence", None)
        self.learner.export(self.plan.files(self.loop), settings)

    def _classes(self, labels: Labels) -> list[dict[str, Any]]:
        styles = self._styles.of(labels)
        named = [(str(label), n, styles[str(label)]) for label, n in in_order(labels.counts)]
        return [
            {"name": name, "count": n, "id": style.number, "color": style.color, "key": style.key}
            for name, n, style in named
        ]

    def _class_for(self, name: str, is_known: bool) -> Any:
        label = class_for(name, classes := self.loop.classes)
        if is_known and label not in classes:
            raise InputError(f"{name} is no longer a class: it was renamed, merged or retired.")
        return label

    def _changed(self, tab: str, number: int, label: Any, n_saved: int) -> dict[str, Any]:
        saved = {"change": number, "name": name_of(label), "saved": n_saved}
        return saved | {"status": self.status(tab)}

    def _guesses(self, row: int, labels: Labels) -> list[tuple[str, float]]:
        if labels.is_labeled[row]:  # the model has seen the label, and would only repeat it
            suspect = self.learner.verdict.suspects.get(row)
            return [(suspect.likely, suspect.confidence)] if suspect else []
        return self.learner.guesses.of(row) if self._dealer.is_readable[row] else []

    def _doubted(self, labels: Labels) -> list[int]:
        return self._dealer.doubted(self.learner.verdict.suspects, labels)

    def _positions(self, rows: Any) -> Array:
        return arguments.positions(rows, len(self.rows.numbers))

    def _wishes(self, labels: Labels) -> Wishes:
        skipped = frozenset(self._dealer.skipped["informative"])
        return Wishes(labels.version, self._hands.wanted_classes(), skipped)

    def _start_worker(self) -> Worker:
        with self._lock:  # no label may arrive while the loop is being copied
            return Worker(self.loop)
