"""The page in which people label rows and paint segments."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakValueDictionary

from starlette.routing import Route

from semikernel.core.options import File, with_option_keywords
from semikernel.labeling.loop import Loop
from semikernel.labeling.options import PredictionOptions
from semikernel.web.labeling import labeling_routes
from semikernel.web.labeling.exports import ExportPlan
from semikernel.web.labeling.session import LabelingSession
from semikernel.web.labeling.storage import store_for
from semikernel.web.server import Server, listen

__all__ = ["Server", "paint", "serve"]

LOOPBACK = "127.0.0.1"

#: The routes of a page, what closes it, and the file that keeps the work.
OpenedPage = tuple[Sequence[Route], Callable[[], None], Path]

#: The server of each store or picture. Running a notebook's cell again replaces the one before.
_running: WeakValueDictionary[Path, Server] = WeakValueDictionary()


@with_option_keywords
def serve(
    loop: Loop,
    *,
    host: str = LOOPBACK,
    port: int = 0,
    wait: bool | None = None,
    output: File | None = None,
    model: File | None = None,
    report: File | None = None,
    max_error: float | None = None,
    added: PredictionOptions,
) -> Server:
    """Serve the page in which people label the rows of `loop`.

    A loop without a store gets one: beside its file, or else a new one in the working folder.
    An earlier page of this process on the same store is stopped.

    Parameters
    ----------
    host, port
        Where to listen. By default only this computer can connect, on any free port.
    wait
        Whether to print the link and serve until Ctrl-C. By default a script does, whereas a
        notebook or a prompt goes on at once.
    output, model, report, max_error, added
        What the page's export writes, as in `semikernel.workflow.export`. By default, new files
        beside the table.
    """

    def open_session() -> OpenedPage:
        session = LabelingSession(loop, ExportPlan(output, model, report, max_error, added))
        return labeling_routes(session), session.close, session.store

    return _start(store_for(loop), open_session, host, port, wait)


def paint(
    source: File,
    *,
    host: str = LOOPBACK,
    port: int = 0,
    wait: bool | None = None,
    store: File | None = None,
    output: File | None = None,
    random_state: int = 0,
) -> Server:
    """Serve the page in which people paint on an image, a video or a folder of frames.

    `store` keeps the strokes, and `output` is the mask or the folder to export to. By default both
    lie beside `source`. The others are as for `serve`.
    """
    # These need the extra "vision".
    from semikernel.web.painting import painting_routes
    from semikernel.web.painting.canvas import Canvas

    def open_canvas() -> OpenedPage:
        canvas = Canvas(source, store=store, output=output, random_state=random_state)
        return painting_routes(canvas), canvas.close, canvas.store.path

    return _start(Path(source).absolute(), open_canvas, host, port, wait)


def _start(
    subject: Path,
    open_page: Callable[[], OpenedPage],
    host: str,
    port: int,
    wait: bool | None,
) -> Server:
    in_notebook = "ipykernel" in sys.modules or "marimo" in sys.modules
    if earlier := _running.get(subject):
        earlier.stop()
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(listen(host, port))
        server = Server(listener, host, *open_page(), may_be_framed=in_notebook)
        on_failure.pop_all()
    _running[subject] = server
    is_script = not (in_notebook or hasattr(sys, "ps1"))
    if is_script if wait is None else wait:
        print(f"Open {server.url}\nYour work is kept in {server.store}. Ctrl-C stops.", flush=True)
        server.wait()
    return server
