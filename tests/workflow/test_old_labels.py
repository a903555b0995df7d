"""Stores and batches that version 0.2.0 wrote, with the labels that it read from them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import semikernel as sk
from semikernel import workflow

FOLDER = Path(__file__).parent / "format_1_store"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
STORE = "data.kind.labels"

pytestmark = pytest.mark.filterwarnings("ignore:A store from an earlier", "ignore:.*is read as")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))


def assert_as_then(labels, name):
    for field in ("y", "origins", "audit", "order"):
        assert getattr(labels, field).tolist() == EXPECTED[name][field], field
    assert labels.first_draw == EXPECTED[name]["first_draw"]


def query(statement):
    with closing(sqlite3.connect(STORE)) as database:
        return database.execute(statement).fetchall()


def test_a_store_is_read_without_a_change():
    assert_as_then(workflow.Dataset("data.csv", "kind", labels=STORE).labels, "store")
    assert Path(STORE).read_bytes() == (FOLDER / STORE).read_bytes()


def test_a_store_is_migrated_and_goes_on():
    lines = query("SELECT * FROM log")
    loop = sk.LabelingLoop.from_file("data.csv", "kind", store=STORE)
    assert_as_then(loop.labels, "store")
    assert query("PRAGMA user_version") == [(2,)]
    assert [line[:7] for line in query("SELECT * FROM log")] == lines
    assert loop.suggest(2, audit=True).tolist() == EXPECTED["store"]["audit"][58:]

    history = loop.log.history()
    loop.undo(history.query("action == 'rename_all' and label == 'lion'")["change"].item())
    assert sk.LabelingLoop.from_file("data.csv", "kind", store=STORE).labels.y[2] == "cat"


def test_an_old_audit_vouches_for_the_rows_that_it_is_sure_of():
    table, last = pd.read_csv("data.csv"), max(EXPECTED["store"]["audit"])
    pd.concat([table, table.assign(x=table["x"] + 0.001, kind=None)]).to_csv(
        "more.csv", index=False
    )
    with pytest.warns(UserWarning, match="only for the rows above its last"):
        accepted = sk.LabelingLoop.from_file("more.csv", "kind", labels=STORE).accept(0.2)
    then = [row for row in EXPECTED["store"]["accepted"] if row < last]
    assert len(then) - 1 <= len(accepted.rows) <= len(then) + 1
    assert accepted.rows.max() < last

    table[::-1].to_csv("sorted.csv", index=False)
    with pytest.warns(UserWarning, match="for no row.*they have moved"):
        assert (
            not sk.LabelingLoop.from_file("sorted.csv", "kind", labels=STORE).accept(0.2).n_accepted
        )


@pytest.mark.filterwarnings("ignore:An audit vouches only")
@pytest.mark.parametrize("files", [["batch1.csv", "audit.csv"], "batches"])
def test_batches_by_name_and_in_a_folder(files):
    Path("batches").mkdir()
    for name in ("batch1.csv", "audit.csv"):
        shutil.copy(name, "batches")
    loop = sk.LabelingLoop.from_file("data.csv", "kind", labels=files)
    assert_as_then(loop.labels, "batches")
    assert loop.accept(0.2).share > 0.9


def test_rows_that_were_stored_with_the_wrong_letters_are_found():
    loop = sk.LabelingLoop.from_file("polish.csv", "kind", store="polish.kind.labels")
    assert loop.X["text"][0] == "zażółć z miasta Łódź"
    assert loop.labels.y.tolist() == [f"c{row}" for row in range(18)]
