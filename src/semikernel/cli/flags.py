"""Messages name a setting as Python spells it. The command line shows its flag."""

import ast
import re
import shlex
from collections.abc import Container
from dataclasses import fields
from typing import Any

from semikernel.cli.options import FLAGS

#: Settings whose flag has another name.
_RENAMED = {
    "class_shares": "--class-share",
    "columns": "--column",
    "find_class": "--class",
    "n": "-n",
    "n_clusters": "--clusters",
    "n_segments": "-k",
    "random_state": "--seed",
}
_SETTING = re.compile(r"`([a-z_]+)=([^`]*)`")


def flags_of(program: Any) -> set[str]:
    options = (option for command in program.commands.values() for option in command.params)
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


def with_flags(message: str, flags: Container[str] | None = None) -> str:
    """`message` for the command line. A setting that none of `flags` stands for stays as it is.

    >>> with_flags('Pass `exact_labels=True`, `unlabeled=["-1", ""]` or `columns={"a": "text"}`.')
    "Pass --exact-labels, --unlabeled=-1 --unlabeled '' or --column a=text."
    """

    def spelled(found: re.Match[str]) -> str:
        text = _flag_for_code(found[1], found[2])
        return text if flags is None or re.split("[ =]", text)[0] in flags else found[0]

    return _SETTING.sub(spelled, message)


def as_flags(options: Any) -> list[str]:
    """The flags that give an option object: one for each field that is not at its default."""
    given = {f.name: v for f in fields(options) if (v := getattr(options, f.name)) != f.default}
    return [_flag(name, given[name]) for name in FLAGS if name in given]


def _spelling(name: str) -> str:
    return _RENAMED.get(name, f"--{name.replace('_', '-')}")


def _flag_for_code(name: str, code: str) -> str:
    try:
        return _flag(name, ast.literal_eval(code))
    except (ValueError, SyntaxError):
        return f"{_spelling(name)} {code}".strip()


def _flag(name: str, value: Any) -> str:
    flag = _spelling(name)
    if isinstance(value, bool):
        return flag if value else f"--no-{flag[2:]}"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    return " ".join(_with(flag, v) for v in (value if isinstance(value, list | tuple) else [value]))


def _with(flag: str, value: Any) -> str:
    text = shlex.quote(str(value))
    return f"{flag}={text}" if text.startswith("-") else f"{flag} {text}"
