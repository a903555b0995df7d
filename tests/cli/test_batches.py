"""Batches: what suggest writes, and how their labels find their rows again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from subsamples import hold_at_most

import semikernel as sk
from semikernel import workflow
from semikernel.io.tables.formats import delimited

N = 90
TRUTH = np.array(["ant", "bee", "cat"] * (N // 3))
LABEL = "label data.csv -t kind -o out.csv --no-estimate"


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def labels_of(*files, **settings):
    return workflow.Dataset("data.csv", "kind", labels=files, **settings).labels


@pytest.fixture
def table(run):
    random = np.random.default_rng(0)
    points = 8 * np.eye(3)[np.arange(N) % 3] + random.normal(size=(N, 3))
    table = pd.DataFrame(points, columns=[*"xyz"]).map("{:.3f}".format)
    table["shop"] = random.choice(["north", "south"], N)
    table["kind"] = np.where(np.arange(N) < 9, TRUTH, "")
    table.to_csv("data.csv", index=False)
    return table


def fill_in(name):
    batch = read(name)
    rows = batch.filter(like="_row").iloc[:, 0].astype(int).to_numpy() - 2
    batch.assign(kind=TRUTH[rows]).to_csv(name, index=False)
    return rows


def test_the_guess_has_a_column_of_its_own_and_is_no_label(run, table):
    run("suggest data.csv -t kind -n 8 -o batch.csv")
    batch = read("batch.csv")
    assert set(batch["kind"]) == {""}
    assert list(batch["kind_predicted"]) == list(TRUTH[batch["source_row"].astype(int) - 2])
    assert len(labels_of("batch.csv").order) == 9


def test_an_audit_shows_no_guess_even_of_an_earlier_run(run, table):
    run(f"{LABEL} --probabilities")
    run("suggest out.csv -t kind --audit -o audit.csv")
    assert list(read("audit.csv")) == [*table, "batch_record", "audit_row"]


def test_a_folder_of_batches_with_their_origins(run, table):
    Path("batches").mkdir()
    drawn = {}
    for number, option in [(1, ""), (2, "--audit"), (3, "--class bee"), (10, "--audit")]:
        name = f"batches/{number}.csv"
        assert run(f"suggest data.csv -t kind -n 5 --labels batches {option} -o {name}").status == 0
        drawn[number] = fill_in(name)
    for other in ("~$1.csv", ".hidden.csv", "notes.md"):
        Path("batches", other).write_text("no table")
    run("label data.csv -t kind --labels batches -o batches/result.csv --no-estimate")
    labels = labels_of("batches")
    assert labels.order[9:].tolist() == np.concatenate(list(drawn.values())).tolist()
    assert labels.audit.tolist() == [*drawn[2], *drawn[10]]
    origins = [set(labels.origins[rows]) for rows in drawn.values()]
    assert origins == [{"suggested"}, {"audit"}, {"searched"}, {"audit"}]
    assert len(labels.offered) == 0


def test_commands_read_a_store(run, table):
    loop = sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels")
    loop.add_labels([20, 30], "dog")
    before = Path("s.labels").read_bytes()
    assert run(f"{LABEL} --labels s.labels --class-weight DOG=2 --json").json["labels"]["dog"] == 2
    assert list(read("out.csv")["kind_predicted"][[20, 30]]) == ["dog", "dog"]
    suggested = run("suggest data.csv -t kind --labels s.labels -n 99 --json").json["suggested"]
    assert len(suggested) == N - 11
    assert Path("s.labels").read_bytes() == before


@pytest.mark.parametrize("kept", [["x", "y", "z", "shop"], ["x", "y"]])
def test_labels_follow_their_rows_through_a_sort(run, table, kept):
    run("suggest data.csv -t kind -n 20 -o batch.csv")
    fill_in("batch.csv")
    read("batch.csv")[[*kept, "kind", "source_row"]].to_csv("batch.csv", index=False)
    (moved := table.sort_values("z")).to_csv("data.csv", index=False)
    labels = labels_of("batch.csv")
    assert len(labels.order) == 29
    assert list(labels.y[labels.order]) == list(TRUTH[moved.index][labels.order])


@pytest.mark.parametrize(
    ("kept", "message"), [([], "--same-order"), (["shop"], "does not tell the rows")]
)
def test_a_batch_that_cannot_find_its_rows_stops(run, table, kept, message):
    run("suggest data.csv -t kind -n 20 -o batch.csv")
    rows = fill_in("batch.csv")
    read("batch.csv")[[*kept, "kind", "source_row"]].to_csv("batch.csv", index=False)
    assert labels_of("batch.csv", same_order=True).order[9:].tolist() == rows.tolist()
    table.sort_values("z").to_csv("data.csv", index=False)
    assert message in run(f"{LABEL} --labels batch.csv").error


def test_a_changed_cell_is_named(run, table):
    run("suggest data.csv -t kind -n 5 -o batch.csv")
    table.loc[fill_in("batch.csv")[1], "shop"] = "west"
    table.to_csv("data.csv", index=False)
    message = run(f"{LABEL} --labels batch.csv").error
    assert all(part in message for part in ("Row 3 of batch.csv", "differs in 'shop'"))


def test_a_batch_of_version_0_1_as_a_spreadsheet_saved_it(run):
    Path("data.csv").write_text(
        "id,serial,day,size,sum,note,kind\n"
        "007,123456789012345,2024-03-04 10:30:15,0.123456789012,=A1,,\n"
        "008,223456789012345,2024-03-05 11:00:00,2.50,=A2,,\n"
        "009,323456789012345,2024-03-06 12:00:00,3.50,=A3,,\n"
    )
    Path("batch.csv").write_text(
        "id;serial;day;size;sum;note;kind;audit_row\n"
        "9;3,23457E+14;06.03.2024 12:00;3,5;#NAME?;unsure;b;4\n"
        "7;1,23457E+14;04.03.2024 10:30;0,123456789;0;;a;2\n"
    )
    labels = labels_of("batch.csv")
    assert (labels.y.tolist(), labels.audit.tolist()) == (["a", None, "b"], [2, 0])


def test_equal_rows_in_two_batches_keep_a_label_each(run):
    Path("data.csv").write_text("x,kind\n5,\n1.5,\n1.5,\n1.5,\n")
    Path("one.csv").write_text("x,kind,source_row\n1.5,a,7\n")
    Path("two.csv").write_text("x,kind,source_row\n1.5,b,8\n1.5,c,3\n")
    assert sorted(labels_of("one.csv", "two.csv").y[1:]) == ["a", "b", "c"]


@pytest.mark.filterwarnings("ignore:.*comment")
def test_comments_and_stored_labels_in_a_file_that_is_sampled(run, table, monkeypatch):
    table["kind"] = np.where(np.arange(N) < 30, TRUTH, "")
    table.assign(comment=table["kind"].str.upper()).to_csv("data.csv", index=False)
    sk.LabelingLoop.from_file("data.csv", "kind", store="s.labels").add_labels(N - 1, "dog")
    read("data.csv").sort_values("x").to_csv("data.csv", index=False)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 500)
    hold_at_most(monkeypatch, 60)
    assert not workflow.Dataset("data.csv", "kind", sample_seed=0).subsample.is_whole
    summary = run(f"{LABEL} --method mssksc --labels s.labels --json").json
    assert "comment" in summary["set_aside"]
    assert read("out.csv").set_index("x").loc[table["x"][N - 1], "kind_predicted"] == "dog"
