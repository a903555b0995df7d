"""Plain functions as endpoints, and the page's own files."""

import inspect
import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from semikernel.core.errors import InputError
from semikernel.io.records import describe_failure

STATIC = Path(__file__).parent / "static"
# Spelled out, since some systems register a type for .js that browsers refuse to run.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def page(name: str) -> list[Route]:
    """The named page at the root, and a route for each script, style and icon."""
    assets = [path for path in STATIC.rglob("*") if path.suffix in _MEDIA_TYPES]
    return [_file("/", STATIC / name)] + [
        _file(f"/{path.relative_to(STATIC).as_posix()}", path)
        for path in assets
        if path.suffix != ".html"
    ]


def actions(*functions: Callable[..., Any]) -> list[Route]:
    """POST /api/NAME calls the function of that name with the members of a JSON object."""
    return [_action(function) for function in functions]


def resource(path: str, function: Callable[..., Response]) -> Route:
    """GET `path` calls the function with the parts of the path that are named in it."""

    async def endpoint(request: Request) -> Response:
        return await _answer(lambda: function(**request.path_params))

    return Route(path, endpoint)


def jpeg(content: bytes) -> Response:
    """A picture that the browser may keep, so that one loaded ahead shows at once."""
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(content, media_type="image/jpeg", headers=headers)


def _action(function: Callable[..., Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = await request.body()
        return await _answer(lambda: function(**_arguments(function, body)))

    return Route(f"/api/{function.__name__}", endpoint, methods=["POST"])


def _file(url: str, path: Path) -> Route:
    content = path.read_bytes()

    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return Route(url, endpoint)


async def _answer(call: Callable[[], Any]) -> Response:
    try:
        result = await run_in_threadpool(call)
        return result if isinstance(result, Response) else JSONResponse(result)
    except Exception as error:
        is_disk = isinstance(error, OSError | sqlite3.OperationalError)
        status = 400 if isinstance(error, InputError) else 507 if is_disk else 500
        return JSONResponse({"error": describe_failure(error)}, status)


def _arguments(function: Callable[..., Any], body: bytes) -> dict[str, Any]:
    signature = inspect.signature(function)
    try:
        arguments = json.loads(body)
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()  # no NaN or surrogate
        signature.bind(**arguments)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The request cannot be read: {error}.") from None
    for name, value in arguments.items():
        if not _has_type(value, signature.parameters[name].annotation):
            raise InputError(f"The request has the wrong type for {name}.")
    return arguments


def _has_type(value: Any, annotation: Any) -> bool:
    if isinstance(annotation, UnionType):
        return any(_has_type(value, option) for option in get_args(annotation))
    if get_origin(annotation) is list:
        return type(value) is list and all(_has_type(v, *get_args(annotation)) for v in value)
    return type(value) is annotation or (annotation is float and type(value) is int)
