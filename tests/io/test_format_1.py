"""Files that earlier versions saved must still open, and answer as they did."""

import json
import pkgutil
import re
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors import safe_open
from saved_models import FOLDER, answers, cases

import semikernel as sk
from semikernel.core.storable import STORABLE_CLASSES

FILES = sorted(FOLDER.glob("*.skm"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_model_answers_as_it_did(path):
    record = json.loads(path.with_suffix(".json").read_text())
    found = answers(sk.load(path), record["query"])
    assert record["answers"]
    for method, expected in record["answers"].items():
        if np.array(expected).dtype.kind == "f":
            assert_allclose(found[method], expected, rtol=1e-4, atol=1e-4, err_msg=method)
        else:
            assert found[method] == expected, method


def test_every_case_has_its_file():
    assert {name for name, *_ in cases()} <= {path.stem for path in FILES}


def test_every_storable_class_is_in_a_file():
    for module in pkgutil.iter_modules(sk.__path__):
        if module.ispkg:
            import_module(f"semikernel.{module.name}")
    saved = {sk.kernels.Custom}  # it holds a function, which no file can
    for path in FILES:
        with safe_open(path, framework="numpy") as file:
            for name in re.findall(r'"class": "(.+?)"', file.metadata()["model"]):
                saved.update(STORABLE_CLASSES[name].__mro__)
    missing = [name for name, cls in STORABLE_CLASSES.items() if cls not in saved]
    assert not missing, "Add a case to tests/saved_models.py, and run it."
