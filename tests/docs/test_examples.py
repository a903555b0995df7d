"""The examples in the README and the manual."""

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest
import typer

from semikernel.cli import COMMANDS, make_app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: Elsewhere, commands name files that only the reader has.
RUNS_COMMANDS = ROOT / "docs" / "tutorial.md"


def blocks(page):
    """Each fenced block's language and code, padded so that a traceback has the page's lines."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield block[1], "\n" * text.count("\n", 0, block.start(2)) + block[2]


def pages_with(*languages):
    pages = [page for page in PAGES if any(kind in languages for kind, _ in blocks(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pages_with("python")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {"__name__": "example"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
        elif language == "sh" and page == RUNS_COMMANDS:
            subprocess.run(["sh", "-ec", code], check=True)


@pages_with("sh", "console")
def test_commands_have_valid_options(page):
    commands = typer.main.get_command(make_app(COMMANDS)).commands
    shell = "".join(code for language, code in blocks(page) if language in ("sh", "console"))
    for line in re.findall(r"\bsemikernel ([^|>\n]+)", shell.replace("\\\n", " ")):
        name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)


def test_the_command_reference_names_every_command():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [c.__name__ for c in COMMANDS if f"`{c.__name__}`" not in page] == []
