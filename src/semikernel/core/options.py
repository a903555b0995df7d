"""Options are declared once, as the fields of frozen classes, and given as plain keywords."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

Result = TypeVar("Result")
File: TypeAlias = str | os.PathLike[str]


def option_groups(function: Callable[..., Any]) -> dict[str, Any]:
    """The keyword-only parameters of `function` whose type is a dataclass, with those classes."""
    return {
        name: parameter.annotation
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind == parameter.KEYWORD_ONLY
        and dataclasses.is_dataclass(parameter.annotation)
    }


def with_option_keywords(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let callers give each field of an option class as a keyword of its own.

    Examples
    --------
    >>> @dataclasses.dataclass(frozen=True)
    ... class Style:
    ...     width: int = 1
    ...     color: str = "black"
    >>> @with_option_keywords
    ... def pen(*, style: Style):
    ...     return style
    >>> pen(color="red")
    Style(width=1, color='red')
    >>> pen(style=Style(3), color="red")
    Style(width=3, color='red')
    """
    signature, groups = inspect.signature(function), option_groups(function)
    own = [parameter for name, parameter in signature.parameters.items() if name not in groups]
    fields = {
        name: [
            field.replace(kind=field.KEYWORD_ONLY)
            for field in inspect.signature(group).parameters.values()
            if field.name not in signature.parameters
        ]
        for name, group in groups.items()
    }

    @functools.wraps(function)
    def with_keywords(*arguments: Any, **keywords: Any) -> Result:
        for name, group in groups.items():
            given = {f.name: keywords.pop(f.name) for f in fields[name] if f.name in keywords}
            keywords[name] = dataclasses.replace(keywords.get(name) or group(), **given)
        return function(*arguments, **keywords)

    # So that help() and an editor's completion list the keywords.
    flat = [*own, *(field for group in fields.values() for field in group)]
    with_keywords.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    return with_keywords


def several(values: Any) -> list[Any]:
    """An option that takes none, one or a list, as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return list(values)


def paths(*files: File | None) -> list[Path]:
    """Those of some options for files that were given."""
    return [Path(file) for file in files if file is not None]
