"""A loop that several people label at once. No method here waits for a model."""

import threading
from dataclasses import asdict
from typing import Any

import numpy as np

from semikernel.core.errors import InputError
from semikernel.core.origins import Origin
from semikernel.core.types import Array
from semikernel.workflow import arguments
from semikernel.workflow.desk import search
from semikernel.workflow.desk.advice import advise
from semikernel.workflow.desk.cards import RowCards
from semikernel.workflow.desk.classes import ClassIds, class_for, in_order, name_of
from semikernel.workflow.desk.dealer import Dealer, origin_of
from semikernel.workflow.desk.exporting import ExportPlan
from semikernel.workflow.desk.hands import Hands
from semikernel.workflow.desk.history import History
from semikernel.workflow.desk.learner import Learner, Wishes
from semikernel.workflow.desk.opening import store_for
from semikernel.workflow.desk.worker import Worker
from semikernel.workflow.labels import Labels
from semikernel.workflow.loop import LabelingLoop

#: The most rows in a grid. The page leaves out those that do not fit its screen.
GRID_ROWS = 32
#: The most rows in the answer to a search.
MAX_LISTED = 3000


class Desk:
    """Deals rows to tabs, takes their labels, and tells how it is going.

    Methods may be called from any thread, and take and return plain values. A `tab` is any text by
    which one open page names itself. Classes are named by their text.
    """

    def __init__(self, loop: LabelingLoop, plan: ExportPlan) -> None:
        self.loop, self.store, self.plan = loop, store_for(loop), plan
        plan.files(loop)  # a mistake in them should not wait until the work is done
        self.rows, self._dealer = RowCards(loop), Dealer(loop)
        self._hands, self._ids, self._lock = Hands(), ClassIds(), threading.RLock()
        self.learner = Learner(self._start_worker, History(self.store), self._wishes(loop.labels))

    def close(self) -> None:
        self.learner.close()

    def about(self) -> dict[str, Any]:
        data, rows = self.loop.data, self.rows
        has_file = data is not None and str(data.file) != "-"
        return {
            "name": data.file.resolve().name if data is not None and has_file else "Rows",
            "target": self.loop.target or "label",
            "store": str(self.store),
            "rows": len(rows.numbers),
            "example": search.example(rows.columns, rows.readable, rows.prose),
        }

    def status(self, tab: str) -> dict[str, Any]:
        """What every view shows. A tab asks for it every second, which keeps its rows its own."""
        with self._lock:
            self._hands.of(tab)
            labels, learner = self.loop.labels, self.learner
            learner.wish(self._wishes(labels))
            verdict, problems = learner.verdict, learner.problems
            n_suspects = len(self._doubted(labels))
            advice = advise(labels, verdict, learner.history.of(verdict.measure), n_suspects)
            return {
                "version": labels.version,
                "labeled": len(labels.order),
                "classes": [
                    {"name": str(c), "count": n, "id": self._ids[c], "color": self._ids.color(c)}
                    for c, n in in_order(labels.counts)
                ],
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
        first: int | None = None,
    ) -> dict[str, Any]:
        """The next row for a tab, or a grid of rows, which no other tab gets meanwhile.

        `name` is the class of the ways "class" and "grid", and `rows` are those of "chosen". The
        `skipped` rows do not come again in this way. A row whose step was undone comes `first`.
        """
        origin_of(way)
        with self._lock:
            hand, labels, learner = self._hands.of(tab), self.loop.labels, self.learner
            hand.turn_to(way, next((label for label in labels.counts if str(label) == name), None))
            self._dealer.skipped[way].update(self._positions(skipped or []).tolist())
            self._dealer.skipped[way] -= {first}
            learner.wish(self._wishes(labels))
            is_waiting = learner.is_judging if way == "wrong" else learner.is_guessing
            held, n_shown = self._hands.held_by_others(hand), GRID_ROWS if way == "grid" else 1
            n = n_shown + (way != "grid" and self.rows.has_pictures)
            if way == "wrong":
                dealt = [row for row in self._doubted(labels) if row not in held]
                if not dealt:
                    learner.judge_soon()
            else:
                chosen = self._positions(rows or [])
                dealt = self._dealer.choose(hand, held, learner.guesses, chosen, n)
            if first is not None and first not in held:
                dealt = [*self._positions(first).tolist(), *(r for r in dealt if r != first)]
            hand.shown, hand.upcoming = dealt[:n_shown], dealt[n_shown:n]
            cards = self.cards(hand.shown)
            if way == "audit":  # a label from a bulk would sway the answer
                cards = [card | {"label": None, "isAudit": True, "guesses": []} for card in cards]
            return {
                "cards": cards,
                "upcoming": hand.upcoming,
                "isWaiting": is_waiting and way in ("class", "grid", "wrong"),
            }

    def cards(self, rows: list[int]) -> list[dict[str, Any]]:
        """Rows with their labels and the model's guesses. An audit row never shows a guess."""
        labels, cards = self.loop.labels, []
        known = {str(label) for label in labels.counts}
        for row in self._positions(rows[:MAX_LISTED]).tolist():
            is_audit = labels.origins[row] == Origin.AUDIT
            guessed = [] if is_audit else [g for g in self._guesses(row, labels) if g[0] in known]
            more = {"label": name_of(labels.y[row]), "isAudit": is_audit, "guesses": guessed}
            cards.append(self.rows.content(row, self.learner.verdict.columns) | more)
        return cards

    def search(self, query: str) -> dict[str, Any]:
        """The rows that match, the unlabeled ones first."""
        terms = search.parse(query, self.rows.columns)
        is_labeled = self.loop.labels.is_labeled
        is_found = search.matching(terms, self.rows.columns, [*self.rows.named], len(is_labeled))
        rows = np.append(
            np.flatnonzero(is_found & ~is_labeled), np.flatnonzero(is_found & is_labeled)
        )
        words = [t.value for t in terms if t.sign in (":", "=") and t.value and not t.is_negated]
        return {"rows": rows[:MAX_LISTED].tolist(), "total": len(rows), "words": words}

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
    ) -> dict[str, Any]:
        """Give rows a class, or with `None` take their labels back. They are on disk on return.

        `seen` is each row's label as the person saw it. A row that has another by now is left.
        The rows `rejected` were marked as not of this class, in the same step.
        """
        loop, origin = self.loop, origin_of(way)
        with self._lock, loop.log.one_change():
            labels, given = loop.labels, self._positions(rows)
            label = None if name is None else class_for(name, labels.classes)
            is_answer = np.isin(given, labels.awaiting_audit) & (way == "audit")
            pairs = zip(labels.y[given], arguments.one_a_row(seen, len(given)), strict=True)
            is_seen = np.array(
                [name_of(now) in (then, name_of(label)) for now, then in pairs], bool
            )
            given, is_answer = given[is_seen | is_answer], is_answer[is_seen | is_answer]
            # Only a draw makes an audit row, and a second look leaves the origin as it is.
            is_reviewed = labels.is_labeled[given] & ~is_answer
            is_queued = np.isin(given, [*labels.queued]) & ~np.isin(given, labels.audit)
            origins = np.where(is_answer, "audit", "searched" if way == "audit" else origin.value)
            origins = np.where(is_reviewed | is_queued, labels.origins[given], origins)
            is_new = ~is_reviewed | (labels.y[given] != label)
            sought = self._hands.of(tab).wanted if way in ("class", "grid") else None
            change = loop.add_labels(given[is_new], label, origins[is_new], sought=sought)
            if label is not None:
                loop.keep_labels(given[is_reviewed])
                if rejected:
                    others = self._positions(rejected)
                    loop.reject_class(others[~labels.is_labeled[others]], label)
        return self._changed(tab, change.number, label, len(given))

    def rename(self, tab: str, old: str, name: str) -> dict[str, Any]:
        """Give a class another name. If that is a class already, the two merge."""
        with self._lock:
            classes = self.loop.classes
            former = arguments.find_class(old, classes)
            label = class_for(name, [other for other in classes if other != former])
            change = self.loop.rename_class(former, label)
            self._ids.hand_over(former, label)
            return self._changed(tab, change.number, label, len(change.rows))

    def undo(self, tab: str, change: int) -> dict[str, Any]:
        with self._lock:
            return {"rows": self.loop.undo(change).rows.tolist(), "status": self.status(tab)}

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
            return self.learner.atlas.packed(
                self.loop.labels, self.learner.guesses, self._ids.__getitem__
            )

    def export(self, max_error: float | None = None) -> None:
        """Start to write the table, the model and the report."""
        arguments.require_two_classes(self.loop.labels, self.loop.target)
        chosen = {} if max_error is None else {"max_error": max_error}
        self.learner.export(self.plan.files(self.loop), self.plan.settings | chosen)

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
