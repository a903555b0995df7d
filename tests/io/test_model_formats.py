"""Files that earlier versions saved must still open, and answer as they did."""

import json
import pkgutil
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors import safe_open
from saved_models import CURRENT, FOLDER, answers, cases

import semikernel as sk
from semikernel.core.storable import STORABLE_CLASSES, Storable
from semikernel.io.migration import STEPS

FILES = sorted(FOLDER.parent.glob("format_*/*.skm"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_answers_as_it_did(path):
    record = json.loads(path.with_suffix(".json").read_text())
    found = answers(sk.load(path), record["query"])
    assert record["answers"]
    for method, expected in record["answers"].items():
        if np.array(expected).dtype.kind == "f":
            assert_allclose(found[method], expected, rtol=1e-4, atol=1e-4, err_msg=method)
        else:
            assert found[method] == expected, method


@pytest.mark.parametrize(
    "name",
    [
        "format_1/SemiKernelClassifier-table",
        "format_1/IncrementalMSSKSC",
        "format_1/RSPKCCA",
        "format_2/SemiKernelClassifier",
    ],
)
def test_a_migrated_model_can_be_saved_again(name, tmp_path):
    path = FOLDER.parent / f"{name}.skm"
    query = json.loads(path.with_suffix(".json").read_text())["query"]
    sk.save(sk.load(path), tmp_path / "again.skm")
    assert answers(sk.load(tmp_path / "again.skm"), query) == answers(sk.load(path), query)


def test_every_case_has_its_file():
    assert {name for name, *_ in cases()} <= {path.stem for path in CURRENT}


@pytest.fixture(scope="module")
def tagged():
    """Every class of the library that has a tag."""
    for module in pkgutil.walk_packages(sk.__path__, "semikernel."):
        if not module.name.endswith("__main__"):
            import_module(module.name)

    def family(cls):
        return {cls}.union(*map(family, cls.__subclasses__()))

    return [cls for cls in family(Storable) if cls._tag]


def version_and_tags(path):
    with safe_open(path, framework="numpy") as file:
        metadata = file.metadata()
    return int(metadata["semikernel_format"]), re.findall(r'"class": "(.+?)"', metadata["model"])


def test_every_saved_tag_has_a_class_or_a_migration(tagged):
    current = {cls._tag for cls in tagged}
    for path in FILES:
        version, tags = version_and_tags(path)
        lost = set(tags) - current - set(STEPS.get(version, ()))
        assert not lost, f"A tag never changes, and {path} has these."


def test_every_tagged_class_is_in_a_file(tagged):
    saved = {sk.kernels.Custom}  # it holds a function, which no file can
    for path in CURRENT:
        for tag in version_and_tags(path)[1]:
            saved.update(STORABLE_CLASSES.get(tag, object).__mro__)
    missing = [cls._tag for cls in tagged if cls not in saved]
    assert not missing, "Add a case to tests/saved_models.py, and run it."


def test_no_two_classes_share_a_tag(tagged):
    assert not [cls for cls in tagged if STORABLE_CLASSES[cls._tag] is not cls]


def test_a_fresh_process_finds_every_tagged_class(tagged):
    """A failure means that `model_tree._import_packages` does not reach the module of a class."""
    script = (
        "import sys; from semikernel.io.model_tree import stored_class\n"
        "for tag in sys.argv[1:]: print(stored_class(tag).__qualname__)"
    )
    command = [sys.executable, "-c", script, *(cls._tag for cls in tagged)]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    assert found.stdout.split() == [cls.__qualname__ for cls in tagged], found.stderr


def test_a_file_opens_before_anything_else_is_imported():
    path = FOLDER.with_name("format_1") / "RSPKCCA.skm"
    script = "import sys, semikernel; semikernel.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, path], check=True)
