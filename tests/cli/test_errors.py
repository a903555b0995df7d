"""Bad input names a flag; a bug says that it is one."""

from pathlib import Path

import numpy as np
import pytest

import semikernel as sk
from semikernel import workflow
from semikernel.core.errors import InputError


@pytest.fixture(autouse=True)
def table(run):
    Path("data.csv").write_text("x,y,kind\n1.5,2,a\n2.5,1,\n7.5,9,b\n8.5,7,\n")


def failing_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("error", [ValueError("shapes differ"), KeyError("shapes differ")])
def test_a_bug_is_not_blamed_on_the_input(run, monkeypatch, error):
    monkeypatch.setattr(sk.SemiKernelClassifier, "fit", failing_with(error))
    result = run("label data.csv -t kind")
    assert result.status == 70
    assert all(part in result.error for part in ("is a bug", "shapes differ", "--traceback"))
    assert ", in fail\n" in run("label data.csv -t kind --traceback").err


def test_a_setting_is_named_as_each_front_end_spells_it(run):
    with pytest.raises(InputError, match="`overwrite=True`"):
        workflow.label("data.csv", "kind", "data.csv")
    result = run("label data.csv -t kind -o data.csv")
    assert (result.status, result.error[-17:]) == (1, "pass --overwrite.")


def test_a_setting_without_a_flag_is_not_given_one(run, monkeypatch):
    error = InputError('Raise `n_anchors=`, or pass `method="mssksc"` and `quotes=False`.')
    monkeypatch.setattr(sk.SemiKernelClassifier, "fit", failing_with(error))
    expected = "Error: Raise `n_anchors=`, or pass --method mssksc and --no-quotes."
    assert run("label data.csv -t kind").error == expected


@pytest.mark.parametrize("option", ["--ignore Kind", "--use x,kind", "--column kind=text"])
def test_the_target_as_a_feature(run, option):
    message = run(f"label data.csv -t kind {option}").error
    assert "holds the labels" in message
    assert option.split()[0] in message


@pytest.mark.parametrize(
    ("rows", "message"), [("a,b,c\n1,2,3\n", "fitted on 2 columns"), ("a,b\n1,inf\n", "'b'")]
)
def test_rows_that_scikit_learn_would_refuse_are_bad_input(run, rows, message):
    sk.save(sk.KernelCentroid().fit(np.eye(2), [0, 1]), "m.skm")
    Path("new.csv").write_text(rows)
    result = run("predict m.skm new.csv")
    assert result.status == 1
    assert message in result.error
