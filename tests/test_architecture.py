"""Rules of the source that import-linter does not check."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

SOURCE = Path(__file__).parents[1] / "src" / "semikernel"
DYNAMIC_IMPORTS = {"import_module", "__import__"}


@pytest.fixture(scope="module")
def nodes():
    """Each node of the source's syntax trees, after the file that holds it."""
    files = sorted(SOURCE.rglob("*.py"))
    assert files
    return [
        (file.relative_to(SOURCE).as_posix(), node)
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
    ]


def test_no_two_classes_share_a_name(nodes):
    files_by_name = defaultdict(list)
    for file, node in nodes:
        if isinstance(node, ast.ClassDef):
            files_by_name[node.name].append(file)
    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}


def test_no_import_is_hidden_from_the_linter(nodes):
    def name_of(node):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                return name

    assert {file for file, node in nodes if name_of(node) in DYNAMIC_IMPORTS} == set()


def test_calling_a_class_gives_that_class(nodes):
    functions = [(file, node.name) for file, node in nodes if isinstance(node, ast.FunctionDef)]
    assert [file for file, name in functions if name == "__new__"] == []


def test_no_circle_runs_through_the_init_of_a_package():
    """The linter compares a package's modules with each other, but not with the package itself."""
    graph = grimp.build_graph("semikernel", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    TopologicalSorter(imports).prepare()  # its error lists the modules of a circle
