"""What the log records, and what follows from it."""

import getpass
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semikernel as sk
from semikernel import workflow
from semikernel.core.errors import InputError

N = 60
TRUTH = np.array(["ham", "spam", "eggs"] * (N // 3), object)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points = 8 * np.eye(3)[np.arange(N) % 3] + np.random.default_rng(0).normal(size=(N, 3))
    table = pd.DataFrame(points.round(3), columns=[*"xyz"])
    table["kind"] = np.where(np.arange(N) < 6, TRUTH, None)
    table.to_csv("data.csv", index=False)
    return table


def opened(store="s.labels", file="data.csv", **settings):
    return sk.LabelingLoop.from_file(file, "kind", store=store, **settings)


def write(table, name="data.csv", **labels):
    """`row_7="ham"` puts that label into the file."""
    for row, label in labels.items():
        table.loc[int(row.removeprefix("row_")), "kind"] = label
    table.to_csv(name, index=False)


def test_an_entry_says_who_when_and_how():
    start = pd.Timestamp.now("UTC")
    (searched,) = (loop := opened()).suggest(1, find_class="spam")
    loop.add_labels(searched, "ham")
    opened(annotator_name="first").add_labels(0, "eggs")
    opened().add_labels(1, "ham", "searched", sought="ham", annotator="second")
    loop = opened()
    entries = loop.log.history().query("action == 'label'")
    assert entries["annotator"].tolist() == [getpass.getuser(), "first", "second"]
    assert entries["origin"].tolist() == ["searched", "given", "searched"]
    assert entries["time"].between(start, pd.Timestamp.now("UTC")).all()
    assert loop.labels.annotators == {searched: getpass.getuser(), 0: "first", 1: "second"}
    assert loop.labels.sought == {searched: "spam", 1: "ham"}


def test_a_kept_label_is_kept_until_it_changes():
    opened().keep_labels([0, 1])
    opened().add_labels(1, "ham")
    assert opened().labels.kept.tolist() == [0]
    with pytest.raises(InputError, match="no label to keep"):
        opened().keep_labels(9)


def test_a_row_never_gets_a_class_that_it_is_not():
    rows = np.arange(4, 30, 3)
    opened().reject_class(rows, "spam")
    opened().rename_class("spam", "junk")
    loop = opened()
    assert loop.labels.y[4] is None
    assert loop.labels.rejected == dict.fromkeys(rows.tolist(), frozenset(["junk"]))
    assert not set(rows) & {*loop.find("junk").rows, *loop.suggest(N, find_class="junk")}
    workflow.export(loop, "out.csv", estimate=False)
    predicted = pd.read_csv("out.csv")["kind_predicted"]
    assert set(predicted[rows]) <= {"ham", "eggs"}
    assert predicted[TRUTH != "spam"].tolist() == TRUTH[TRUTH != "spam"].tolist()
    loop.rename_class("junk", "ham")
    assert loop.labels.rejected == {}


@pytest.mark.parametrize("is_undone", [True, False])
def test_a_rename_acts_on_the_labels_of_its_moment(table, is_undone):
    opened().add_labels(7, "spam")
    merge = opened().rename_class("spam", "ham")
    if is_undone:
        assert opened().undo(merge.number).rows.tolist() == [1, 4, 7]
    write(table, row_10="spam")
    table[13:14].assign(kind="spam").to_csv("more.csv", index=False)
    y = opened(labels="more.csv").labels.y
    assert y[[1, 4, 7, 10, 13]].tolist() == ["spam" if is_undone else "ham"] * 3 + ["spam"] * 2


def test_undo_undoes_the_change_that_it_names():
    first, second = opened().add_labels([10, 11], "ham"), opened().add_labels([11, 12], "eggs")
    undoing = opened().undo(first)
    assert (undoing.rows.tolist(), opened().labels.y[10:13].tolist()) == (
        [10],
        [None, "eggs", "eggs"],
    )
    assert not len(opened().undo(first).rows)
    assert not len(opened("other.labels").undo(second).rows)
    opened().undo(undoing)
    opened().undo(second)
    assert opened().labels.y[10:13].tolist() == ["ham", "ham", None]


def test_a_class_is_split_through_a_queue():
    opened().add_labels([7, 10], "spam", "suggested")
    retiring = opened().retire_class("spam")
    loop = opened()
    assert (loop.classes, loop.labels.queued) == (
        ["eggs", "ham"],
        dict.fromkeys([1, 4, 7, 10], "spam"),
    )
    assert loop.suggest(6)[:4].tolist() == [1, 4, 7, 10]
    loop.add_labels([1, 7], ["ads", "scam"])
    assert loop.labels.origins[[1, 7]].tolist() == ["given", "suggested"]
    assert list(opened().labels.queued) == [4, 10]
    loop.undo(retiring)
    assert loop.labels.y[[1, 4, 7, 10]].tolist() == ["ads", "spam", "scam", "spam"]


def test_a_store_that_is_replaced_by_an_older_copy_stops_the_loop():
    loop = opened()
    loop.add_labels(10, "ham")
    shutil.copy("s.labels", "older")
    loop.add_labels(11, "ham")
    shutil.copy("older", "s.labels")
    opened().add_labels([40, 41], "eggs")
    with pytest.raises(InputError, match="replaced by another copy"):
        loop.add_labels(11, "spam")
    assert opened().labels.y[[10, 11, 40, 41]].tolist() == ["ham", None, "eggs", "eggs"]


def test_a_store_without_a_target_serves_only_the_first(table):
    sk.LabelingLoop(table[[*"xyz"]], store="s.labels").add_labels(10, "ham")
    opened().add_labels(11, "eggs")
    with pytest.raises(InputError, match="for the column 'kind', not 'color'"):
        sk.LabelingLoop.from_file("data.csv", "color", store="s.labels")


def test_stores_that_disagree_stop_and_name_the_rows():
    stores = [f"{name}.labels" for name in "abc"]
    for store, label in zip(stores, ["ham", "ham", "eggs"], strict=True):
        opened(store).add_labels([10, 11], [label, "spam"])
    with pytest.raises(InputError, match=r"row 12 is 'ham' in b.labels and 'eggs' in c.labels\."):
        opened(None, labels=stores)
    assert opened(None, labels=stores, corrections="a.labels").labels.y[10] == "ham"


def test_a_later_correction_in_the_table_stops_until_it_is_confirmed(table):
    opened().add_labels([0, 10, 11], "eggs")
    write(table, row_10="spam", row_11="eggs")
    for settings in ({}, {"store": None, "labels": "s.labels"}):
        with pytest.raises(
            InputError, match=r"later: row 12 is 'spam' in the table and 'eggs' in s"
        ):
            opened(**settings)
    write(table[10:11], "fix.csv")
    loop = opened(corrections="fix.csv")
    assert loop.labels.y[[0, 10]].tolist() == ["eggs", "spam"]
    loop.rename_class("spam", "junk")
    assert opened(corrections="fix.csv").labels.y[10] == "junk"


@pytest.mark.parametrize("way", ["store", "labels"])
def test_a_correction_holds_until_a_store_has_seen_and_changed_it(table, way):
    def labels():
        return opened(**{"store": None, way: "s.labels"}, corrections="fix.csv").labels.y[:2]

    opened().add_labels([0, 1], "eggs")
    write(table[:2], "fix.csv")  # back to what the store saw in the table
    assert labels().tolist() == ["ham", "spam"]
    opened(corrections="fix.csv").add_labels(1, "later")
    assert labels().tolist() == ["ham", "later"]


def test_a_store_corrects_only_with_the_labels_that_it_still_has():
    opened().undo(opened().add_labels(0, "slip"))
    opened().offer([10], "suggested")
    assert opened(None, corrections="s.labels").labels.y[0] == "ham"
    opened("a.labels").add_labels(10, "ham")
    opened("b.labels").add_labels(10, "eggs")
    with pytest.raises(InputError, match="Labels disagree"):
        opened(None, labels=["a.labels", "b.labels"], corrections="s.labels")


@pytest.mark.parametrize(
    ("first", "second"),
    [(["0.0", "1.0"], [0, 1]), ([0, 1], ["0.0", "1.0"]), ([False, True], ["FALSE", "TRUE"])],
)
def test_a_class_stays_one_when_a_program_respells_it(table, first, second):
    def saved(classes):
        write(table.assign(kind=pd.Series(classes * 2, dtype=object)))
        return opened()

    loop = saved(first)
    loop.add_labels([0, 10, 11], [second[1], *loop.classes])
    assert [*loop.labels.counts.values()] == [2, 4]
    for loop in saved(second), opened(None, labels="s.labels"):
        assert [*loop.labels.counts.values()] == [2, 4]


def test_a_class_named_like_a_gap_is_kept():
    opened().add_labels([10, 13], "?")
    result = workflow.label("data.csv", "kind", "out.csv", labels="s.labels", estimate=False)
    assert result.labels.counts["?"] == opened(None, "out.csv").labels.counts["?"] == 2
    assert "?" not in opened(None, labels="s.labels", unlabeled="?").classes


def test_a_store_is_opened_by_its_path_since_a_windows_share_has_no_uri(monkeypatch):
    connect, names = sqlite3.connect, set()

    def noting(name, *arguments, **options):
        names.add(str(name))
        return connect(name, *arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", noting)
    opened("50% #1?.labels").add_labels(10, "ham")
    assert names == {":memory:", str(Path("50% #1?.labels").absolute())}


WRITERS = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}


@pytest.mark.parametrize("suffix", [*WRITERS, "jsonl"])
def test_an_export_holds_the_current_labels_and_goes_on_from_there(table, suffix):
    file, output = f"data.{suffix}", f"out.{suffix}"
    if suffix == "jsonl":
        table.to_json(file, orient="records", lines=True)
    else:
        getattr(table, WRITERS[suffix])(file, index=False)
    loop = opened(file=file, annotator_name="first")
    rows = np.concatenate([loop.suggest(2), loop.suggest(2, audit=True)])
    loop.add_labels(rows, TRUTH[rows])
    loop.add_labels([0, 3], ["=eggs()", None])
    loop.rename_class("spam", "junk")
    workflow.export(loop, output, estimate=False)

    out = workflow.Dataset(output).table.cells.to_pandas().replace("'=eggs()", "=eggs()")
    labels, is_labeled = loop.labels, loop.labels.is_labeled
    assert out["kind"].fillna("").tolist() == [label or "" for label in labels.y]
    assert out["kind_original"].dropna().to_dict() == {0: "ham", 1: "spam", 3: "ham", 4: "spam"}
    assert out["kind_source"].tolist() == np.where(is_labeled, labels.origins, "model").tolist()
    assert out["kind_annotator"].dropna().to_dict() == dict.fromkeys([0, 1, 4, *rows], "first")
    assert suffix != "csv" or ",=eggs" not in Path(output).read_text()

    again = opened("again.labels", output)
    assert again.labels.y.tolist() == labels.y.tolist()
    assert again.labels.origins.tolist() == labels.origins.tolist()
    assert again.labels.annotators == labels.annotators
    assert set(again.model.encoder_.kinds_) == {*"xyz"}
    loop.add_labels(rows[0], "later")
    assert opened(None, output, labels="s.labels").labels.y[rows[0]] == "later"


@pytest.mark.parametrize("output", ["out.csv", "data.csv"])
def test_an_export_follows_what_its_store_and_batch_decide_later(table, output):
    write(table[7:9], "batch.csv", row_7="spam", row_8="eggs")
    loop = opened(labels="batch.csv")
    slip, merge = loop.add_labels([0, 10], "slip"), loop.rename_class("eggs", "ham")
    loop.rename_class("spam", "junk")
    blanking = loop.add_labels(3, None)
    workflow.export(loop, output, estimate=False, overwrite=True)
    loop.rename_class("junk", "ads")
    opened(file=output, labels="batch.csv").undo(slip)
    for undone in [], [merge, blanking]:
        for change in undone:
            loop.undo(change)
        for again in (
            opened(file=output, labels="batch.csv"),
            opened(None, output, labels=["batch.csv", "s.labels"]),
        ):
            assert again.labels.y.tolist() == loop.labels.y.tolist()
    assert loop.labels.counts == {"ads": 3, "eggs": 3, "ham": 2}


def test_a_cell_that_is_typed_over_in_an_export_is_not_taken_for_a_copy():
    opened().add_labels(10, "ham")
    opened().add_labels(10, "spam")
    workflow.export(opened(), "out.csv", estimate=False)
    write(pd.read_csv("out.csv"), "out.csv", row_10="ham")
    with pytest.raises(InputError, match="'ham' in the table and 'spam' in s"):
        opened(file="out.csv")


def test_an_export_adds_the_target_column_and_keeps_its_type(table):
    table.drop(columns="kind").to_csv("bare.csv", index=False)
    codes = pd.array([0, 1, *[None] * (N - 2)], "Int8")
    table.assign(kind=codes).to_parquet("codes.parquet")
    for file, label, kind in [
        ("bare.csv", 2, "int"),
        ("codes.parquet", 2, "Int8"),
        ("codes.parquet", "new", ""),
    ]:
        loop = opened(None, file)
        loop.add_labels([0, 1, 2], [0, 1, label])
        workflow.export(loop, "out.parquet", estimate=False)
        column = pd.read_parquet("out.parquet", dtype_backend="numpy_nullable")["kind"]
        assert [*map(str, column.dropna())] == ["0", "1", str(label)]
        assert kind.lower() in str(column.dtype).lower()
