"""How the page's scripts call Python, and how the page's own files are served.

An action is a method that is marked with `@action`. It takes one `PageRequest`, or nothing, and
returns plain values or a `PageReply`. Its annotations are the only declaration of both: requests
are validated against them, and `npm run types` derives the types of the scripts from them.
"""

import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from semikernel.core.errors import InputError
from semikernel.io.sqlite import cause

Method = TypeVar("Method", bound=Callable[..., object])

STATIC = Path(__file__).parent / "static"
# Spelled out, since some systems register a type for .js that browsers refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class PageRequest(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """What a script sends. It may leave out the fields that have a default."""


class PageReply(msgspec.Struct, frozen=True, rename="camel"):
    """What a script receives. There, a field such as `is_waiting` is spelled `isWaiting`."""


class ActionTypes(NamedTuple):
    """The annotations of an action. One that takes nothing has an empty request."""

    request: type[PageRequest]
    reply: Any


def action(method: Method) -> Method:
    """Let the page call this method, by posting its request as JSON to api/NAME."""
    hints = get_type_hints(method)
    vars(method)["types"] = ActionTypes(hints.get("request", PageRequest), hints["return"])
    return method


def actions_of(owner: type) -> dict[str, ActionTypes]:
    """The actions of a class, by name."""
    members = vars(owner).items()
    return {name: member.types for name, member in members if hasattr(member, "types")}


def action_routes(owner: object) -> list[Route]:
    """A route for each action of an object."""
    return [
        _action_route(name, getattr(owner, name), types.request)
        for name, types in actions_of(type(owner)).items()
    ]


def page_routes(name: str) -> list[Route]:
    """The named page at the root, and a route for each script, style and icon."""
    assets = [path for path in STATIC.rglob("*") if path.suffix in _MEDIA_TYPES]
    return [_file_route("/", STATIC / name)] + [
        _file_route(f"/{path.relative_to(STATIC).as_posix()}", path)
        for path in assets
        if path.suffix != ".html"
    ]


def resource_route(path: str, function: Callable[..., Response]) -> Route:
    """GET `path` calls the function with the parts of the path that are named in it."""

    async def endpoint(request: Request) -> Response:
        return await _respond(lambda: function(**request.path_params))

    return Route(path, endpoint)


def jpeg(content: bytes) -> Response:
    """A picture that the browser may keep, so that one loaded ahead shows at once."""
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(content, media_type="image/jpeg", headers=headers)


def _action_route(name: str, method: Callable[..., object], kind: type[PageRequest]) -> Route:
    def call(body: bytes) -> Response:
        try:
            request = msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"The request cannot be read: {error}.") from None
        return _json(method() if kind is PageRequest else method(request))

    async def endpoint(request: Request) -> Response:
        body = await request.body()
        return await _respond(lambda: call(body))

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def _file_route(url: str, path: Path) -> Route:
    content = path.read_bytes()

    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return Route(url, endpoint)


async def _respond(call: Callable[[], Response]) -> Response:
    try:
        return await run_in_threadpool(call)
    except Exception as error:
        is_disk = isinstance(error, OSError | sqlite3.OperationalError)
        status = 400 if isinstance(error, InputError) else 507 if is_disk else 500
        return _json({"error": describe_failure(error)}, status)


def _json(value: object, status: int = 200) -> Response:
    # The hook turns NumPy's scalars into those of Python.
    content = msgspec.json.encode(value, enc_hook=np.generic.item)
    return Response(content, status, media_type="application/json")


def describe_failure(error: Exception) -> str:
    """One sentence for the page. The traceback of a bug goes to the log."""
    if isinstance(error, InputError | ModuleNotFoundError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror}." if error.strerror else str(error)
    if isinstance(error, sqlite3.OperationalError):
        return f"The file cannot be written: {cause(error)}."
    if isinstance(error, MemoryError):
        return "The computer ran out of memory."
    logging.getLogger("semikernel").error("This is a bug in semikernel.", exc_info=error)
    return f"This is a bug in semikernel ({type(error).__name__}). Its terminal has the details."
