"""A second process that holds a copy of a loop and runs functions on it.

A thread would not do: much of a fit holds Python's lock, and requests would wait for it. The copy
reads new labels from the store, so only results travel.

The process is loky's. It is spawned afresh on every system, and unlike that of `multiprocessing` it
does not run the user's script again. loky's executor would not do either: it replaces a process
that has grown by 300 MB, and the copy would be lost with it.
"""

import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

import cloudpickle
from joblib.externals.loky.backend import get_context

from semikernel.web.routing import describe_failure

Result = TypeVar("Result")

#: The worker yields the processor to the server and the browser.
_NICENESS = 10


class WorkerError(Exception):
    """A function failed in the worker, or the worker died. The message is for the person."""


class WorkerProcess:
    """Starts the process. `subject` is copied now, and later changes do not reach the copy."""

    def __init__(self, subject: Any) -> None:
        # Large arrays are left out of the pickle, and are sent from where they lie.
        buffers: list[pickle.PickleBuffer] = []
        copy = cloudpickle.dumps(subject, protocol=5, buffer_callback=buffers.append)
        self._unsent = [copy, *(buffer.raw() for buffer in buffers)]
        self._connection, other_end = Pipe()
        self._process = get_context("loky").Process(
            target=_serve, args=[other_end, len(self._unsent)], daemon=True
        )
        with other_end, _working_folder_off_the_path():
            self._process.start()
        if hasattr(os, "setpriority"):  # from here, since only threads that start later inherit it
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + _NICENESS)

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The result of `function(copy, *arguments)`. One thread at a time may call this."""
        try:
            while self._unsent:
                self._connection.send_bytes(self._unsent.pop(0))
            self._connection.send_bytes(pickle.dumps((function, arguments)))
            result, problem = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError) as error:
            self.close()
            raise WorkerError("Its process ended, perhaps for lack of memory.") from error
        if problem:
            raise WorkerError(problem)
        return result

    def interrupt(self) -> None:
        """End the process, from any thread. A call of `run` then fails."""
        self._process.terminate()

    def close(self) -> None:
        self.interrupt()
        self._connection.close()
        self._process.join()


@contextmanager
def _working_folder_off_the_path() -> Iterator[None]:
    """Or a Python that starts here would run a random.py that lies among the user's files."""
    was_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop("PYTHONSAFEPATH", None)


def _serve(connection: Connection, n_parts: int) -> None:
    """The worker's life. The first `n_parts` messages are the copy, and the others are calls."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this
    warnings.simplefilter("ignore")  # they would come again at every fit; an export shows them
    inbox: SimpleQueue[bytearray] = SimpleQueue()
    threading.Thread(target=_receive, args=[connection, inbox], daemon=True).start()
    subject = pickle.loads(inbox.get(), buffers=[inbox.get() for _ in range(n_parts - 1)])
    while True:
        try:
            function, arguments = pickle.loads(inbox.get())
            answer = pickle.dumps((function(subject, *arguments), ""), protocol=5)
        except Exception as error:
            answer = pickle.dumps((None, describe_failure(error)))
        connection.send_bytes(answer)


def _receive(connection: Connection, inbox: SimpleQueue[bytearray]) -> None:
    """The connection closes when the server dies, which ends the worker even amid a fit."""
    try:
        while True:
            inbox.put(bytearray(connection.recv_bytes()))  # arrays on bytes would be read-only
    finally:
        os._exit(0)
