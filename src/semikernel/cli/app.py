"""Running commands: shared option groups, progress, notes, one-line errors and interruption."""

import dataclasses
import functools
import inspect
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NoReturn

import typer

from semikernel import __version__
from semikernel.cli.flags import flags_of, with_flags
from semikernel.cli.options import FLAGS
from semikernel.cli.summary import echo, show_notes
from semikernel.core.errors import InputError
from semikernel.core.options import option_groups, with_option_keywords
from semikernel.core.progress import show_progress

Command = Callable[..., None]

#: The exit status of a bug, which sysexits.h calls an internal software error.
BUG = 70
_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_TRACEBACK = inspect.Parameter(
    "traceback",
    _KEYWORD,
    default=False,
    annotation=Annotated[bool, typer.Option("--traceback", help="Show where an error arose.")],
)


def make_app(commands: Iterable[Command]) -> typer.Typer:
    app = typer.Typer(
        name="semikernel",
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for command in commands:
        app.command()(_flattened(command))
    return app


def run(app: typer.Typer, arguments: list[str] | None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    program = typer.main.get_command(app)
    spelled = functools.partial(with_flags, flags=flags_of(program))
    # Being told to stop unwinds like Ctrl-C does, so that temporary files are removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with show_notes(spelled):
            sys.exit(program(arguments or ["--help"], "semikernel", standalone_mode=False))
    except Exception as error:
        if "--traceback" in arguments:
            for line in traceback.format_exc().splitlines():
                echo(line, error=True)
        message, status = _explained(error)
        echo(f"Error: {' '.join(spelled(message).split())}", error=True)
        sys.exit(status)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _explained(error: Exception) -> tuple[str, int]:
    """What to tell the user about an error, and the exit status."""
    match error:
        case typer.TyperException():
            return f"{error.format_message().rstrip('.')}. See --help.", error.exit_code
        case MemoryError():
            return "Out of memory. Use fewer rows or columns, or a machine with more of it.", 1
        case UnicodeEncodeError(reason="surrogates not allowed"):  # how Python keeps such bytes
            return "A name or an option has bytes that are not UTF-8. Rename or retype it.", 1
        case OSError() if error.filename:
            return f"{error.filename}: {error.strerror}.", 1
        case InputError() | OSError() | ModuleNotFoundError():
            return str(error), 1
    return (
        f"This is a bug in semikernel {__version__} ({type(error).__name__}: {error}). Please "
        "report it, with what the same command prints with --traceback."
    ), BUG


def _show_version(wanted: bool) -> None:
    if wanted:
        echo(f"semikernel {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Label many rows from a few labels."""


def _flattened(command: Command) -> Command:
    """Let a parameter whose type is an option class stand for the flags of its fields."""
    groups = option_groups(command)
    defaults = {f.name: f.default for group in groups.values() for f in dataclasses.fields(group)}
    parameters = [
        p for name, p in inspect.signature(command).parameters.items() if name not in groups
    ]
    flags = {name: flag for name, flag in FLAGS.items() if name in defaults}
    for name, flag in flags.items():
        default = None if flag.parse else defaults[name]
        parameters.append(
            inspect.Parameter(name, _KEYWORD, default=default, annotation=flag.annotation)
        )

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        del given[_TRACEBACK.name]  # `run` acts on it
        for name, (_, parse) in flags.items():
            if parse:
                given[name] = parse(given[name]) if given[name] else defaults[name]
        with show_progress():
            with_option_keywords(command)(**given)

    parameters = [parameter.replace(kind=_KEYWORD) for parameter in [*parameters, _TRACEBACK]]
    flat.__annotations__ = {p.name: p.annotation for p in parameters}
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return flat
