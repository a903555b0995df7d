"""Keeps the model's answers up to date behind the people who label."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from semikernel.io.records import describe_failure
from semikernel.web.desk import atlas, exporting, groups, guesses, verdict
from semikernel.web.desk.history import History
from semikernel.web.desk.worker import Worker, WorkerError

#: While labels keep coming, fits get this many seconds for each that an assessment takes.
FIT_TIME_RATIO = 3
#: The eye learns where fields stand, so they move only once the labels have grown by this factor.
REORDER_GROWTH = 2


class Wishes(NamedTuple):
    """What the guesses should answer to: the labels, the classes sought, and the rows to avoid."""

    version: int
    wanted: frozenset[Any]
    skipped: frozenset[int]


class Learner:
    """Runs one job at a time in a worker process. Its attributes can be read without waiting.

    Attributes
    ----------
    guesses, verdict, atlas, groups, exported
        The latest result of each job.
    activity, problems
        What the worker is doing; and for each activity, why it failed the last time.
    columns
        The order in which a row's fields are shown.
    max_error
        The error bound that the next verdict includes.
    """

    def __init__(
        self, start_worker: Callable[[], Worker], history: History, wishes: Wishes, max_error: float
    ) -> None:
        self.guesses = guesses.Guesses()
        self.verdict = verdict.Verdict(basis="The estimate is being worked out.")
        self.atlas: atlas.Atlas | None = None
        self.groups: list[groups.FoundGroup] = []
        self.exported = exporting.Exported()
        self.history, self.max_error, self.n_maps = history, max_error, 0
        self.columns: list[str] = []
        self._ordered_for = 0
        self.activity = "reading"
        self.problems: dict[str, str] = {}
        self._start_worker, self._worker = start_worker, start_worker()
        self._wishes = wishes
        self._guessed_for: Wishes | None = None
        self._grouped_for, self._judged_for, self._judge_after = -1, -1, 0.0
        #: Jobs that someone asked for, by activity. One stays here until it is done.
        self._asked: dict[str, Callable[[], None]] = {}
        self._questions: deque[Callable[[], None]] = deque()
        self._is_closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_guessing(self) -> bool:
        return self._guessed_for != self._wishes

    @property
    def is_judging(self) -> bool:
        return self._judged_for != self._wishes.version

    def is_asked(self, activity: str) -> bool:
        """Whether that job is waiting or under way."""
        return activity in self._asked

    def wish(self, wishes: Wishes) -> None:
        with self._changed:
            if wishes != self._wishes:
                self._wishes = wishes
                self.activity = self.activity or "learning"
                self._changed.notify_all()

    def judge_soon(self) -> None:
        """Someone is waiting for the estimates, so the next fit can wait for them."""
        with self._changed:
            self._judge_after = 0
            self._changed.notify_all()

    def draw_map(self) -> None:
        self._ask("mapping", self._draw_map)

    def find_groups(self) -> None:
        if self._grouped_for != self._wishes.version:
            self._ask("grouping", partial(self._find_groups, self._wishes.version))

    def export(self, files: list[Path], settings: dict[str, Any]) -> None:
        self.exported = exporting.Exported()
        self._ask("exporting", partial(self._export, files, settings))

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """The coming result of `function(loop, *arguments)`. It goes before the next fit."""
        future: Future[Any] = Future()
        with self._changed:
            self._questions.append(partial(self._answer, future, function, arguments))
            self._changed.notify_all()
        return future

    def close(self) -> None:
        """End the worker. An export that is under way is finished first."""
        with self._changed:
            self._changed.wait_for(lambda: not self.is_asked("exporting"))
            self._is_closed = True
            self._worker.interrupt()
            self._changed.notify_all()
        self._thread.join()
        self._worker.close()

    def _ask(self, activity: str, job: Callable[[], None]) -> None:
        with self._changed:
            self._asked.setdefault(activity, job)
            self.problems.pop(activity, None)
            self.activity = self.activity or activity
            self._changed.notify_all()

    def _work(self) -> None:
        while job := self._next_job():
            activity, problem = self.activity.replace("reading", "learning"), ""
            try:
                if not self._worker.is_alive and not self._is_closed:
                    self._worker.close()
                    self._worker = self._start_worker()
                job()
            except WorkerError as error:
                problem = str(error)
            except Exception as error:
                problem = describe_failure(error)
            with self._changed:
                self.problems[activity] = problem
                self._asked.pop(activity, None)
                self._changed.notify_all()

    def _next_job(self) -> Callable[[], None] | None:
        """Wait for something to do. A job that failed is tried again after the next label."""
        with self._changed:
            while not self._is_closed:
                pause = self._judge_after - time.monotonic()
                was_fitted = self._guessed_for is not None
                if self._questions and was_fitted:
                    self.activity = "answering"
                    return self._questions.popleft()
                if self._asked and was_fitted:
                    self.activity, job = next(iter(self._asked.items()))
                    return job
                if self.is_judging and pause <= 0 and was_fitted and self.activity != "judging":
                    self.activity = "judging"
                    return partial(self._judge, self._wishes.version)
                if self.is_guessing:
                    self.activity = "learning" if was_fitted else "reading"
                    return partial(self._guess, self._wishes)
                self.activity = ""
                self._changed.wait(max(pause, 0) if self.is_judging else None)
        return None

    def _guess(self, wishes: Wishes) -> None:
        try:
            self.guesses = self._worker.run(guesses.guess, wishes.wanted, list(wishes.skipped))
        finally:
            self._guessed_for = wishes

    def _judge(self, version: int) -> None:
        start = time.monotonic()
        try:
            latest = self._worker.run(verdict.judge, self.max_error)
            self.history.add(latest)
            self.verdict = latest
            if latest.columns and latest.n_labels >= REORDER_GROWTH * self._ordered_for:
                self.columns, self._ordered_for = latest.columns, latest.n_labels
        finally:
            end = time.monotonic()
            self._judged_for, self._judge_after = version, end + FIT_TIME_RATIO * (end - start)

    def _answer(self, future: Future[Any], function: Callable[..., Any], arguments: Any) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._worker.run(function, *arguments))
            except WorkerError as error:
                future.set_exception(error)

    def _draw_map(self) -> None:
        self.atlas = self._worker.run(atlas.draw)
        self.n_maps += 1

    def _find_groups(self, version: int) -> None:
        self.groups, self._grouped_for = self._worker.run(groups.find), version

    def _export(self, files: list[Path], settings: dict[str, Any]) -> None:
        self.exported = self._worker.run(exporting.write, files, settings)
