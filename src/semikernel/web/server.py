"""The server, which runs in a thread beside the caller."""

import asyncio
import html
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Self

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.routing import BaseRoute, Router

from semikernel.core.errors import InputError
from semikernel.web.guards import Guard


class Server:
    """A page that is being served. In a notebook it shows itself.

    Attributes
    ----------
    url : str
        The link to the page. Whoever has it can read the rows and change the labels.
    store : Path
        The file that keeps the labels or strokes.
    """

    def __init__(
        self,
        listener: socket.socket,
        host: str,
        routes: Sequence[BaseRoute],
        on_stop: Callable[[], None],
        store: Path,
        may_be_framed: bool = False,
    ) -> None:
        self.store = store
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        self._origin = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        self._guard = Guard(Router(routes), host, may_be_framed)
        self.url = f"{self._origin}/{self._guard.token}/"
        config = uvicorn.Config(
            self._guard,
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=3,
        )
        self._uvicorn, self._on_stop = uvicorn.Server(config), on_stop
        self._started: Future[None] = Future()
        # Through its target the thread keeps this object alive, even if the caller drops it.
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        if error := self._started.exception():
            self.stop()
            raise RuntimeError(
                f"The page's server cannot start ({error!r}). If a package such as nest_asyncio "
                "has changed asyncio, start Python without it, or run `semikernel serve`."
            ) from error

    def single_use_link(self) -> str:
        """A link for a browser's command line, which the computer's other users can read."""
        return f"{self._origin}/{self._guard.issue_ticket()}/"

    def wait(self) -> None:
        """Serve until Ctrl-C, and then stop."""
        try:
            while self._thread.is_alive():
                self._thread.join(0.5)  # on Windows, Ctrl-C does not end a wait without a limit
        except KeyboardInterrupt:
            pass
        finally:
            self.stop()

    def stop(self) -> None:
        """Close the page's server. All that the page showed as saved is on disk already."""
        if not self._uvicorn.should_exit:
            self._uvicorn.should_exit = True
            self._thread.join()
            self._on_stop()

    def _run(self, listener: socket.socket) -> None:
        try:
            # uvicorn would call asyncio.run, whose stand-in from nest_asyncio it cannot use.
            with listener, asyncio.Runner() as runner:
                runner.run(self._serve(listener))
        except BaseException as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    async def _serve(self, listener: socket.socket) -> None:
        serving = asyncio.ensure_future(self._uvicorn.serve([listener]))
        await run_in_threadpool(lambda: None)  # as each request will
        while not self._uvicorn.started:
            if (await asyncio.wait([serving], timeout=0.01))[0]:
                raise serving.exception() or RuntimeError("uvicorn ended at once")
        self._started.set_result(None)
        await serving

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<semikernel page at {self.url}>"

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        return (
            f'<iframe src="{url}" title="semikernel" width="100%" height="720" '
            'style="border: 1px solid #8884; border-radius: 12px"></iframe>'
            f'<p><a href="{url}" target="_blank" rel="noreferrer">Open in a tab of its own</a>. '
            f"Your work is kept in <code>{html.escape(str(self.store))}</code>.</p>"
        )


def listen(host: str, port: int) -> socket.socket:
    """A socket that takes connections. Port 0 is any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another `port=` or `host=`."
        ) from error
    # Headers and body are written apart, and the body would wait 40 ms for an acknowledgment.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
