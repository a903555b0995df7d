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
from semikernel.cli.summary import echo, show_notes
from semikernel.core.errors import InputError
from semikernel.core.progress import show_progress

Command = Callable[..., None]

#: The exit status of a bug, which sysexits.h calls an internal software error.
BUG = 70
_TRACEBACK = inspect.Parameter(
    "traceback",
    inspect.Parameter.KEYWORD_ONLY,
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
        app.command()(_with_option_groups(command))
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
            return f"{error.format_message()} See --help.", error.exit_code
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


def _with_option_groups(command: Command) -> Command:
    """Let a parameter whose type is a dataclass stand for the options that are its fields."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def with_groups(**options: Any) -> None:
        del options[_TRACEBACK.name]  # `run` acts on it
        for name, group in groups.items():
            options[name] = group(
                **{f.name: options.pop(f.name) for f in dataclasses.fields(group)}
            )
        with show_progress():
            command(**options)

    parameters = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in [*parameters, _TRACEBACK]]
    with_groups.__annotations__ = {p.name: p.annotation for p in parameters}
    with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_groups
