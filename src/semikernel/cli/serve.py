"""semikernel serve"""

import sys
import warnings
import webbrowser
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from semikernel.cli.options import Group, ModelOutput, OptionalTarget, Seed
from semikernel.cli.summary import Summary
from semikernel.labeling.options import ClassOptions, DatasetOptions, PredictionOptions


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
    added: PredictionOptions,
    classes: ClassOptions,
    group: Group = None,
    seed: Seed = 0,
    options: DatasetOptions,
) -> None:
    """Label rows, or paint segments, in the browser.

    It starts from any number of labels, even none. Each step is saved at once, and FILE stays as
    it is. Run the same command again to go on.
    """
    from semikernel import web
    from semikernel.web.guards import is_loopback
    from semikernel.workflow.serving import is_for_painting, open_loop

    common: dict[str, Any] = {"host": host, "port": port, "wait": False, "output": output}
    summary = Summary()
    if frames or is_for_painting(file):
        server = web.paint(file, store=store, random_state=seed, **common)
    else:
        options = replace(options, group=group)
        loop = open_loop(file, target, store, annotator_name, seed, classes, options)
        server = loop.serve(model=model, report=report, added=added, **common)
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
