"""Files that earlier versions saved must still open, and answer as they did."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_models import FOLDER, answers

import semikernel as sk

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
