"""A second process that holds a copy of a loop and runs functions on it.

A thread would not do: much of a fit holds Python's lock, and requests would wait for it. The copy
reads new labels from the store, so only results travel.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

import cloudpickle

from semikernel.workflow.records import describe_failure

Result = TypeVar("Result")

#: The worker yields the processor to the server and the browser.
_NICENESS = 10


class WorkerError(Exception):
    """A function failed in the worker, or the worker died. The message is for the person."""


class Worker:
    """Starts the process. `subject` is copied now, and later changes do not reach the copy."""

    def __init__(self, subject: Any) -> None:
        # Large arrays are left out of the pickle, and are sent from where they lie.
        buffers: list[pickle.PickleBuffer] = []
        copy = cloudpickle.dumps(subject, protocol=5, buffer_callback=buffers.append)
        self._unsent: list[Any] = [(copy, buffers)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            process_group=0,  # Ctrl-C is for the server, which then ends the worker
        )
        if hasattr(os, "setpriority"):  # from here, since only threads that start later inherit it
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + _NICENESS)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The result of `function(copy, *arguments)`. One thread at a time may call this."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        try:
            while self._unsent:
                _send(self._unsent.pop(), requests)
            _send((function, arguments), requests)
            result, problem = pickle.load(answers)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self._process.kill()
            self._process.wait()
            raise WorkerError("Its process ended, perhaps for lack of memory.") from error
        if problem:
            raise WorkerError(problem)
        return result

    def interrupt(self) -> None:
        """End the process, from any thread. A call of `run` then fails."""
        self._process.terminate()

    def close(self) -> None:
        self.interrupt()
        with suppress(OSError), self._process:
            pass  # leaving the block closes the pipes, and waits for the process


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def _read_requests(requests: queue.SimpleQueue[Any]) -> None:
    """The pipe closes when the server dies, and the worker must not outlive it."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is no answer
    warnings.simplefilter("ignore")  # they would come again at every fit; an export shows them
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=[requests], daemon=True).start()
    copy, buffers = requests.get()
    subject = pickle.loads(copy, buffers=buffers)
    del copy, buffers
    while True:
        function, arguments = requests.get()
        try:
            _send((function(subject, *arguments), ""), answers)
        except Exception as error:
            _send((None, describe_failure(error)), answers)


if __name__ == "__main__":
    _main()
