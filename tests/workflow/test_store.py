"""Labels stay with their rows, whatever happens to the table or the process."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import semikernel as sk
from semikernel import workflow
from semikernel.core.errors import InputError
from semikernel.labeling.log.database import Database

STORE = "s.labels"

pytestmark = pytest.mark.filterwarnings("ignore:An audit tests a model")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, n = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "size": random.normal(size=n),
            "code": [f"{code:04d}" for code in random.integers(8, size=n)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(400, size=n), "D"),
            "paid": random.random(n) < 0.5,
            "note": random.choice(["=1+1", "two\nlines", "Łódź", None], n),
        }
    )
    table.to_csv("data.csv", index=False)
    return table


def opened(file="data.csv"):
    return sk.LabelingLoop.from_file(file, "kind", store=STORE)


def with_labels(table):
    """Label every third row through a store, and give the table with a column of what to expect."""
    rows = np.arange(0, len(table), 3)
    opened().add_labels(rows, [f"c{row}" for row in rows])
    return table.assign(expected=pd.Series([f"c{row}" for row in rows], rows))


def as_a_spreadsheet_saves_it(table):
    day = table["day"].dt.strftime("%-m/%-d/%Y")
    paid = table["paid"].astype(str).str.upper()
    return table.assign(
        size=table["size"].round(9), code=table["code"].astype(int), day=day, paid=paid
    )


CHANGES = {
    "sorted": lambda t: t.sort_values("size"),
    "new rows": lambda t: pd.concat([t.assign(size=t["size"] + 1, expected=None), t]),
    "new and moved columns": lambda t: t.assign(extra=1).iloc[::-1, ::-1],
    "a column less": lambda t: t.drop(columns="code")[::-1],
    "spreadsheet": lambda t: as_a_spreadsheet_saves_it(t[::-1]),
    "a recoded column": lambda t: t.assign(code="c" + t["code"])[::-1],
    "a rounded column": lambda t: t.assign(size=t["size"].round(2))[::-1],
    "single precision": lambda t: t.astype({"size": "float32"})[::-1],
}
WRITERS = {
    "csv": lambda t, name: t.to_csv(name, index=False),
    "txt": lambda t, name: t.to_csv(name, index=False, sep=";", decimal=","),
    "parquet": lambda t, name: t.to_parquet(name, index=False),
    "xlsx": lambda t, name: t.replace("=1+1", "'=1+1").to_excel(name, index=False),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("change", CHANGES)
def test_labels_follow_their_rows(table, change, suffix):
    changed = CHANGES[change](with_labels(table))
    WRITERS[suffix](changed.drop(columns="expected"), name := f"changed.{suffix}")
    expected = [label if isinstance(label, str) else None for label in changed["expected"]]
    assert opened(name).labels.y.tolist() == expected
    assert workflow.Dataset(name, "kind", labels=STORE).labels.y.tolist() == expected


def test_labels_of_rows_that_are_filtered_out_come_back_with_them(table):
    labeled = with_labels(table)
    table[30:].to_csv("part.csv", index=False)
    with pytest.warns(UserWarning, match="10 of the 20 labels"):
        loop = opened("part.csv")
    assert list(loop.labels.counts) == sorted(labeled["expected"][30:].dropna())
    loop.add_labels(1, "new")
    assert opened().labels.y[[0, 30, 31]].tolist() == ["c0", "c30", "new"]


def test_a_removed_rows_label_does_not_go_to_its_near_twin(table):
    twins = pd.DataFrame({"x": [48.856611, 48.856632, 3.5], "n": [7, 7, 8]})
    twins.to_csv("data.csv", index=False)
    opened().add_labels([0, 2], ["a", "b"])
    twins[1:].to_csv("data.csv", index=False)
    with pytest.warns(UserWarning, match="1 of the 2 labels"):
        assert opened().labels.y.tolist() == [None, "b"]


def test_rows_are_found_after_they_were_numbered_anew(table):
    table.to_csv("data.csv")
    labeled = with_labels(table).sort_values("size").reset_index(drop=True)
    labeled.drop(columns="expected").to_csv("data.csv")
    assert opened().labels.y[labeled["expected"].notna()].tolist() == [
        *labeled["expected"].dropna()
    ]


def test_equal_rows_keep_a_label_each(table):
    table.iloc[[0, 1, 0, 0, 2]].to_csv("data.csv", index=False)
    opened().add_labels([2, 3], ["a", "b"])
    assert opened().labels.y.tolist() == [None, None, "a", "b", None]
    table.iloc[[0, 0, 2, 1, 0]].to_csv("data.csv", index=False)
    loop = opened()
    assert loop.labels.counts == {"a": 1, "b": 1}
    assert loop.labels.y[[2, 3]].tolist() == [None, None]
    loop.add_labels(loop.labels.y == "a", None)
    assert opened().labels.counts == {"b": 1}


def test_among_equal_rows_a_correction_stays_on_the_one_that_it_corrected(table):
    copies = table.iloc[[0, 0, 0, 1, 1, 2, 3]].assign(kind=["a", None, None, None, "b", None, None])
    copies.to_csv("data.csv", index=False)
    opened().add_labels([0, 3], ["c", "d"])
    copies[::-1].to_csv("data.csv", index=False)
    assert opened().labels.y[::-1].tolist() == ["c", None, None, "d", "b", None, None]


def test_the_store_corrects_renames_and_takes_back_the_files_labels(table):
    table.assign(kind=pd.Series(["a", "a", "b", "c"])).to_csv("data.csv", index=False)
    before, loop = Path("data.csv").read_bytes(), opened()
    loop.add_labels([0, 1, 4], ["b", None, "c"])
    loop.rename_class("c", "b")
    loop.add_labels(5, "c")
    assert opened().labels.y[:7].tolist() == ["b", None, "b", "b", "b", "c", None]
    assert Path("data.csv").read_bytes() == before


def test_an_audit_goes_on_in_its_order_after_a_restart(table):
    drawn = opened().suggest(6, audit=True)
    table[::-1].to_csv("data.csv", index=False)
    loop, drawn = opened(), len(table) - 1 - drawn
    loop.add_labels(drawn[[3, 0]], "a")
    assert loop.suggest(5, audit=True)[:4].tolist() == drawn[[1, 2, 4, 5]].tolist()
    labels = workflow.Dataset("data.csv", "kind", labels=STORE).labels
    assert labels.audit[:6].tolist() == drawn.tolist()
    assert set(labels.origins[drawn]) == {"audit"}


def test_each_rename_counts_once(table):
    table.assign(kind=pd.Series(["a", "b"])).to_csv("data.csv", index=False)
    loop = sk.LabelingLoop.from_file("data.csv", "kind")
    loop.rename_class("a", "c")
    loop.rename_class("b", "a")
    loop.keep_in(STORE)
    again = sk.LabelingLoop.from_file("data.csv", "kind", labels=[STORE], store=STORE)
    assert loop.labels.y[:2].tolist() == again.labels.y[:2].tolist() == ["c", "a"]


def test_a_matrix_is_known_by_its_numbers(table):
    X = np.random.default_rng(0).poisson(2, (40, 12))
    loop = sk.LabelingLoop(X)
    loop.add_labels([0, 5], [True, False])
    loop.keep_in(STORE)
    again = sk.LabelingLoop(sp.csr_array(X[::-1].astype("float32")), store=STORE)
    assert repr(again.labels.y[[39, 34, 0]].tolist()) == "[True, False, None]"


def test_two_loops_on_a_store_see_each_others_labels_and_get_different_rows(table):
    first, second = opened(), opened()
    rows = first.suggest(30, audit=True)
    assert not set(rows) & set(second.suggest(40, audit=True))
    first.add_labels(rows[0], "a")
    assert second.labels.y[rows[0]] == "a"


def test_processes_write_at_once_and_a_kill_loses_nothing(table):
    code = (
        "import os, sys; from semikernel.labeling.log.database import *\n"
        f"store = Database({STORE!r})\n"
        "entry = Entry('label', 0, sys.argv[1], 'given')\n"
        "for row in range(15):\n"
        "    store.append([entry], {0: StoredRow(row, {})})\n"
        "os._exit(9)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [9, 9, 9]
    entries, rows = Database(STORE).read()
    assert sorted(entry.label for entry in entries) == sorted("abc" * 15)
    assert len(rows) == 15


def test_a_label_that_cannot_be_saved_is_not_taken(table):
    loop = opened()
    Path(STORE).rename("away")
    with pytest.raises(OSError, match="label store"):
        loop.add_labels(0, "a")
    Path("away").rename(STORE)
    assert loop.classes == []


def test_format_1_as_the_manual_describes_it(table):
    Path("data.csv").write_text("x,kind\n1.5,\n2.5,\n3.5,\n")
    with closing(sqlite3.connect(STORE)) as database:
        database.executescript(
            """PRAGMA application_id = 1397443667; PRAGMA user_version = 1;
            CREATE TABLE about (target); INSERT INTO about VALUES ('kind');
            CREATE TABLE rows (id INTEGER PRIMARY KEY, number, cells);
            INSERT INTO rows VALUES (1, 2, '{"x": "3.5"}'), (2, 3, '{"x": "2.5"}');
            CREATE TABLE log (id INTEGER PRIMARY KEY, time, action, row, label, origin, old_label);
            INSERT INTO log (action, row, label, origin, old_label) VALUES
                ('offer', 2, NULL, 'audit', NULL), ('label', 1, '"a"', 'searched', NULL),
                ('release', 2, NULL, NULL, NULL), ('rename', NULL, '"b"', NULL, '"a"');"""
        )
        loop = opened()
        assert (loop.labels.y.tolist(), loop.labels.audit.tolist()) == ([None, None, "b"], [1])
        loop.add_labels(0, "c")
        query = "SELECT cells, label, origin, time FROM log JOIN rows ON row = rows.id"
        *fields, time = database.execute(f"{query} WHERE log.id = 5").fetchone()
    assert fields == [json.dumps({"x": "1.5"}), '"c"', "given"]
    assert pd.Timestamp(time).tzname() == "UTC"


def test_stores_that_do_not_fit_are_refused_and_left_alone(table):
    with_labels(table)
    before = Path(STORE).read_bytes()
    table[["paid"]].to_csv("less.csv", index=False)
    Path("cut.labels").write_bytes(before[:5000])
    with closing(sqlite3.connect("foreign.db")) as database:
        database.execute("CREATE TABLE t (x)")
    for file, target, store, message in [
        ("less.csv", "kind", STORE, "which this table lacks"),
        ("data.csv", "color", STORE, "labels for the column 'kind'"),
        ("data.csv", "kind", "data.csv", "not a label store"),
        ("data.csv", "kind", "foreign.db", "not a label store"),
        ("data.csv", "kind", "cut.labels", "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            sk.LabelingLoop.from_file(file, target, store=store)
    with pytest.raises(InputError, match="never replaced"):
        workflow.label("data.csv", "kind", model=STORE, overwrite=True)
    assert Path(STORE).read_bytes() == before
    with closing(sqlite3.connect(STORE)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="later semikernel"):
        opened()


def test_removed_rows_leave_no_label_to_rows_that_are_much_like_them(table):
    with_labels(table)
    twins = pd.concat([table, table]).assign(size=np.arange(120) / 3 + 9)[::-1]
    twins.to_csv("data.csv", index=False)
    with pytest.warns(UserWarning, match="20 of the 20 labels"):
        assert not opened().labels.is_labeled.any()


def test_a_batch_labels_a_table_with_two_columns_of_one_name(table):
    table.rename(columns={"code": "size"}).to_csv("data.csv", index=False)
    Path("batch.csv").write_text(f"size,size,kind\n{table['size'][4]},{table['code'][4]},a\n")
    assert workflow.Dataset("data.csv", "kind", labels="batch.csv").labels.y[4] == "a"
