"""The command line. Commands import the numerical stack only when they run."""

from semikernel.cli.adapt import adapt
from semikernel.cli.app import Command, make_app, run
from semikernel.cli.cluster import cluster
from semikernel.cli.evaluate import evaluate
from semikernel.cli.find import find
from semikernel.cli.label import label
from semikernel.cli.predict import predict
from semikernel.cli.segment import segment
from semikernel.cli.serve import serve
from semikernel.cli.stream import stream
from semikernel.cli.suggest import suggest
from semikernel.cli.track import track

COMMANDS: list[Command] = [
    serve,
    label,
    predict,
    suggest,
    find,
    evaluate,
    cluster,
    stream,
    adapt,
    segment,
    track,
]


def main(arguments: list[str] | None = None) -> None:
    run(make_app(COMMANDS), arguments)
