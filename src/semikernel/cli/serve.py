"""semikernel serve"""

import sys
import warnings
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from semikernel.cli.options import (
    Classes,
    Columns,
    Embedding,
    Group,
    Labels,
    ModelOutput,
    OptionalTarget,
    Predictions,
    Reading,
    Seed,
    settings,
)
from semikernel.cli.summary import Summary


def serve(
    file: Annotated[
        Path,
        Argument(help="A table or a folder of images to label; an image or video to paint on."),
    ],
    *,
    target: OptionalTarget = None,
    frames: Annotated[bool, Option("--frames", help="The folder holds a video's frames.")] = False,
    store: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where your work is kept. By default, beside FILE."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The table, mask or folder that Export writes.")
    ] = None,
    model: ModelOutput = None,
    report: Annotated[Path | None, Option(help="The report that Export writes.")] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="0.0.0.0 lets other computers connect.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="By default, a free one.")] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open the page.")] = True,
    annotator_name: Annotated[
        str | None,
        Option(metavar="NAME", help="Recorded with each label. By default, your user name."),
    ] = None,
    predictions: Predictions,
    classes: Classes,
    group: Group = None,
    seed: Seed = 0,
    labels: Labels,
    columns: Columns,
    embedding: Embedding,
    reading: Reading,
) -> None:
    """Label rows, or paint segments, in the browser.

    It starts from any number of labels, even none. Each step is saved at once, and FILE stays as
    it is. Run the same command again to go on.
    """
    from semikernel import web
    from semikernel.web.desk.opening import is_for_painting, open_loop
    from semikernel.web.guards import is_loopback

    common: dict[str, Any] = {"host": host, "port": port, "wait": False, "output": output}
    summary = Summary()
    if frames or is_for_painting(file):
        server = web.paint(file, store=store, random_state=seed, **common)
    else:
        table = settings(classes, labels, columns, embedding, reading)
        table["annotator_name"] = annotator_name
        loop = open_loop(file, target, store=store, group=group, random_state=seed, **table)
        server = web.serve(loop, model=model, report=report, **common, **settings(predictions))
        summary.add_labels(loop.labels)
    with server:
        if not is_loopback(host):
            warnings.warn("The page is not encrypted: share it on a trusted network.", stacklevel=1)
        summary.add("Kept in", str(server.store))
        summary.add("Open", server.url, "Ctrl-C stops the server.")
        summary.show()
        sys.stdout.flush()
        if open_browser and sys.stdout.isatty():
            webbrowser.open(server.single_use_link())
        server.wait()
