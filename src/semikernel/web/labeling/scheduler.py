"""Keeps the model's answers up to date behind the people who label."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from semikernel.web.labeling import jobs
from semikernel.web.labeling.embedding_2d import Embedding2D, map_rows
from semikernel.web.labeling.exports import ExportPlan, write_export
from semikernel.web.labeling.jobs import GuessRequest
from semikernel.web.labeling.messages import Activity, ExportResult
from semikernel.web.labeling.storage import AccuracyHistory
from semikernel.web.labeling.worker import WorkerError, WorkerProcess
from semikernel.web.routing import describe_failure

#: While labels keep coming, fits get this many seconds for each that an assessment takes.
FIT_TIME_RATIO = 3
#: The eye learns where fields stand, so they move only once the labels have grown by this factor.
REORDER_GROWTH = 2


class JobScheduler:
    """Runs one job at a time in a worker process. Its attributes can be read without waiting.

    Attributes
    ----------
    guesses, summary, embedding, groups, exported
        The latest result of each job.
    activity, problems
        What the worker is doing; and for each activity, why it failed the last time.
    columns
        The order in which a row's fields are shown.
    max_error
        The error bound that the next summary includes.
    """

    def __init__(
        self,
        start_worker: Callable[[], WorkerProcess],
        history: AccuracyHistory,
        request: GuessRequest,
        max_error: float,
    ) -> None:
        self.guesses = jobs.TopGuesses()
        self.summary = jobs.AssessmentSummary(basis="The estimate is being worked out.")
        self.embedding: Embedding2D | None = None
        self.groups: list[jobs.FoundGroup] = []
        self.exported: ExportResult | None = None
        self.history, self.max_error, self.n_maps = history, max_error, 0
        self.columns: list[str] = []
        self._ordered_for = 0
        self.activity: Activity = "reading"
        self.problems: dict[Activity, str] = {}
        self._start_worker, self._worker = start_worker, start_worker()
        self._request = request
        self._guessed_for: GuessRequest | None = None
        self._grouped_for, self._assessed_for, self._assess_after = -1, -1, 0.0
        #: Jobs that someone asked for, by activity. One stays here until it is done.
        self._pending: dict[Activity, Callable[[], None]] = {}
        self._questions: deque[Callable[[], None]] = deque()
        self._is_closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_guessing(self) -> bool:
        return self._guessed_for != self._request

    @property
    def is_assessing(self) -> bool:
        return self._assessed_for != self._request.version

    def is_pending(self, activity: Activity) -> bool:
        """Whether that job is waiting or under way."""
        return activity in self._pending

    def request_guesses(self, request: GuessRequest) -> None:
        with self._changed:
            if request != self._request:
                self._request = request
                self.activity = self.activity or "learning"
                self._changed.notify_all()

    def assess_soon(self) -> None:
        """Someone is waiting for the estimates, so the next fit can wait for them."""
        with self._changed:
            self._assess_after = 0
            self._changed.notify_all()

    def draw_map(self) -> None:
        self._submit("mapping", self._draw_map)

    def find_groups(self) -> None:
        if self._grouped_for != self._request.version:
            self._submit("grouping", partial(self._find_groups, self._request.version))

    def export(self, files: list[Path], plan: ExportPlan) -> None:
        self.exported = None
        self._submit("exporting", partial(self._export, files, plan))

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
            self._changed.wait_for(lambda: not self.is_pending("exporting"))
            self._is_closed = True
            self._worker.interrupt()
            self._changed.notify_all()
        self._thread.join()
        self._worker.close()

    def _submit(self, activity: Activity, job: Callable[[], None]) -> None:
        with self._changed:
            self._pending.setdefault(activity, job)
            self.problems.pop(activity, None)
            self.activity = self.activity or activity
            self._changed.notify_all()

    def _work(self) -> None:
        while job := self._next_job():
            activity: Activity = "learning" if self.activity == "reading" else self.activity
            problem = ""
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
                self._pending.pop(activity, None)
                self._changed.notify_all()

    def _next_job(self) -> Callable[[], None] | None:
        """Wait for something to do. A job that failed is tried again after the next label."""
        with self._changed:
            while not self._is_closed:
                pause = self._assess_after - time.monotonic()
                was_fitted = self._guessed_for is not None
                if self._questions and was_fitted:
                    self.activity = "answering"
                    return self._questions.popleft()
                if self._pending and was_fitted:
                    self.activity, job = next(iter(self._pending.items()))
                    return job
                is_due = self.is_assessing and pause <= 0
                if is_due and was_fitted and self.activity != "assessing":
                    self.activity = "assessing"
                    return partial(self._assess, self._request.version)
                if self.is_guessing:
                    self.activity = "learning" if was_fitted else "reading"
                    return partial(self._guess, self._request)
                self.activity = ""
                self._changed.wait(max(pause, 0) if self.is_assessing else None)
        return None

    def _guess(self, request: GuessRequest) -> None:
        try:
            self.guesses = self._worker.run(jobs.guess, request)
        finally:
            self._guessed_for = request

    def _assess(self, version: int) -> None:
        start = time.monotonic()
        try:
            latest = self._worker.run(jobs.summarize, self.max_error)
            self.history.add(latest)
            self.summary = latest
            if latest.columns and latest.n_labels >= REORDER_GROWTH * self._ordered_for:
                self.columns, self._ordered_for = latest.columns, latest.n_labels
        finally:
            end = time.monotonic()
            self._assessed_for, self._assess_after = version, end + FIT_TIME_RATIO * (end - start)

    def _answer(self, future: Future[Any], function: Callable[..., Any], arguments: Any) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._worker.run(function, *arguments))
            except WorkerError as error:
                future.set_exception(error)

    def _draw_map(self) -> None:
        self.embedding = self._worker.run(map_rows)
        self.n_maps += 1

    def _find_groups(self, version: int) -> None:
        self.groups, self._grouped_for = self._worker.run(jobs.find_groups), version

    def _export(self, files: list[Path], plan: ExportPlan) -> None:
        self.exported = self._worker.run(write_export, files, plan)
