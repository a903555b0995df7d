"""The examples in the README and the manual. The guides have tests of their own."""

import re

import pytest
import typer
from manual import GUIDES, ROOT, blocks

from semikernel.cli import COMMANDS, make_app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def pages_with(language):
    pages = [
        page
        for page in PAGES
        if page not in GUIDES and any(block.language == language for block in blocks(page))
    ]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(make_app(COMMANDS)).commands


@pages_with("python")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page):
        if block.language == "python":
            block.run_python(page, namespace)


@pages_with("sh")
def test_commands_have_valid_options(page, commands):
    """These commands name files that only the reader has, so they are parsed and not run."""
    shell = [block for block in blocks(page) if block.language == "sh"]
    for words in (command for block in shell for command in block.commands()):
        if "semikernel" in words:
            name, *arguments = words[words.index("semikernel") + 1 :]
            commands[name].make_context(name, arguments)


def test_every_flag_in_the_prose_exists(commands):
    options = [option for command in commands.values() for option in command.params]
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    users_pages = [page for page in PAGES if page.parent.name not in ("docs", "benchmarks")]
    for page in users_pages:
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
        named = set(re.findall(r"(?<=[` ])--[a-z][a-z-]*", prose))
        assert named <= flags | {"--help"}, page.name


def test_the_readme_links_to_every_page():
    """The site's build checks the links of all other pages."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    linked = {ROOT / name for name in re.findall(r"\]\(([^)#]+)", readme)}
    assert [path for path in linked if not path.exists()] == []
    assert [
        page for page in PAGES[1:] if page not in linked and "benchmarks" not in page.parts
    ] == []


def test_the_command_reference_names_every_command(commands):
    page = (ROOT / "docs" / "reference" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in commands if f"`{name}`" not in page] == []
