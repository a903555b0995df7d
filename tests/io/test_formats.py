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
from semikernel.core.storable import STORABLE_CLASSES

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


@pytest.mark.parametrize("name", ["SemiKernelClassifier-table", "IncrementalMSSKSC", "RSPKCCA"])
def test_a_migrated_model_can_be_saved_again(name, tmp_path):
    path = FOLDER.with_name("format_1") / f"{name}.skm"
    query = json.loads(path.with_suffix(".json").read_text())["query"]
    sk.save(sk.load(path), tmp_path / "again.skm")
    assert answers(sk.load(tmp_path / "again.skm"), query) == answers(sk.load(path), query)


def test_every_case_has_its_file():
    assert {name for name, *_ in cases()} <= {path.stem for path in CURRENT}


def test_every_storable_class_is_in_a_file():
    for module in pkgutil.walk_packages(sk.__path__, "semikernel."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    saved = {sk.kernels.Custom}  # it holds a function, which no file can
    for path in CURRENT:
        with safe_open(path, framework="numpy") as file:
            for name in re.findall(r'"class": "(.+?)"', file.metadata()["model"]):
                saved.update(STORABLE_CLASSES[name].__mro__)
    missing = [name for name, cls in STORABLE_CLASSES.items() if cls not in saved]
    assert not missing, "Add a case to tests/saved_models.py, and run it."


def test_a_file_opens_before_anything_else_is_imported():
    path = FOLDER.with_name("format_1") / "CrossDomainClassifier.skm"
    script = "import sys, semikernel; semikernel.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, path], check=True)
