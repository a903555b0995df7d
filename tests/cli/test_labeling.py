"""label, predict and suggest, from file to file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from subsamples import hold_at_most

import semikernel as sk
from semikernel.io.tables.formats import delimited
from semikernel.workflow.labeling import METHODS

N, N_LABELED = 150, 30
TRUTH = np.array(["ant", "bee", "cat"] * (N // 3))
QUICK = "label data.csv -t kind -o out.csv --no-estimate"


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


@pytest.fixture
def table(run):
    random = np.random.default_rng(0)
    points = 8 * np.eye(3)[np.arange(N) % 3] + random.normal(size=(N, 3))
    table = pd.DataFrame(points, columns=[*"xyz"]).map("{:.2f}".format)
    table.insert(0, "id", [f"{i:03d}" for i in range(N)])
    table["shop"] = random.choice(["north", "south, east"], N)
    table["kind"] = np.where(np.arange(N) < N_LABELED, TRUTH, "")
    table.to_csv("data.csv", index=False)
    return read("data.csv")


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_label_then_predict(run, table, method):
    summary = run(f"{QUICK} --method {method} --model m.skm --json").json
    out = read("out.csv")
    assert list(out) == [*table, "kind_predicted", "kind_confidence"]
    pd.testing.assert_frame_equal(out[list(table)], table)
    assert (out["kind_predicted"] == TRUTH).mean() > 0.95
    assert summary["labels"] == {"ant": 10, "bee": 10, "cat": 10}
    assert summary["set_aside"] == {"id": "identifier"}
    assert summary["written"] == ["out.csv", "m.skm"]

    new = table[["shop", "z", "y", "x"]].copy()
    new.loc[0, "shop"] = "west"
    new.to_parquet("new.parquet")
    assert run("predict m.skm new.parquet --probabilities").status == 0
    predicted = pd.read_parquet("new_labeled.parquet")[N_LABELED:]
    assert list(predicted["kind_predicted"]) == list(out["kind_predicted"][N_LABELED:])
    np.testing.assert_allclose(predicted.filter(like="probability").sum(axis=1), 1, atol=1e-3)


def test_a_wrong_label_is_kept_and_reported(run, table):
    table.loc[3, "kind"] = "cat"
    table.to_csv("data.csv", index=False)
    lines = run("label data.csv -t Kind --report report.html").out
    assert "row 5 is labeled cat but looks like ant" in lines
    assert "150, with 30 labeled" in lines
    assert list(read("data_labeled.csv").iloc[3, -2:]) == ["cat", "1"]
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Recall", "Set aside: identifier", "Columns that count"))


def test_the_summary_is_short_and_its_next_step_can_be_followed(run, table):
    table.assign(year=2024).to_csv("my data.csv", index=False)
    command = "label 'my data.csv' -t kind -o out.csv --ignore shop"
    lines = run(command).out.splitlines()
    titled = {line[:11].strip(): line[12:] for line in lines if line[0] != " "}
    assert "/".join(titled) == "Rows/Labels/Set aside/Predicted/Accuracy/Next/More/Wrote"
    assert titled["Set aside"] == "identifier (1): id"
    assert [line[:8] for line in lines if "%" in line] == ["Accuracy"]
    (suggest,) = (line.split("semikernel ")[1] for line in lines if "semikernel " in line)
    assert run(suggest).status == 0
    batch = read("batch.csv")
    batch.assign(kind=TRUTH[batch["id"].astype(int)]).to_csv("batch.csv", index=False)
    again = run(f"{command} --labels batch.csv").out
    assert f"with {N_LABELED + len(batch)} labeled" in again
    (suggest,) = (
        line.split("semikernel ")[1] for line in again.splitlines() if "semikernel " in line
    )
    assert suggest.endswith("--labels batch.csv --ignore shop -o batch_2.csv")
    assert run(suggest).status == 0
    assert set(read("batch_2.csv")["id"]).isdisjoint(batch["id"])


def test_labels_at_the_top_of_a_sorted_file_are_sent_to_an_audit(run, table):
    x = np.sort(np.random.default_rng(0).normal(size=N))
    kind = np.where(np.arange(N) < 60, np.where(x < x[30], "ant", "bee"), "")
    pd.DataFrame({"x": x, "kind": kind}).to_csv("data.csv", index=False)
    lines = run("label data.csv -t kind -o out.csv --method mssksc").out
    assert "The labeled rows are unlike the others" in lines
    assert "semikernel suggest data.csv -t kind --audit -n 100 -o audit.csv" in lines
    assert "--report" not in lines


def test_many_classes_are_counted_and_not_listed(run, table):
    names = [f"c{min(row, 14)}" if row < N_LABELED else "" for row in range(N)]
    table.assign(kind=names).to_csv("data.csv", index=False)
    assert "15 classes, from c14 (16) to c0 (1)\n" in run(QUICK).out


def test_own_output_as_input_gives_the_same_result(run, table):
    run(f"{QUICK} --probabilities --novelty")
    summary = run("label out.csv -t kind -o again.csv --no-estimate --json").json
    assert summary["set_aside"]["kind_novelty"] == "added by semikernel"
    first, again = read("out.csv"), read("again.csv")
    pd.testing.assert_frame_equal(again[list(first)[:8]], first.iloc[:, :8])
    assert again["kind_previous_novelty"].equals(first["kind_novelty"])


def test_a_total_row_changes_nothing_and_gets_no_label(run, table):
    table[["kind", "x", "y", "z"]].to_csv("data.csv", index=False)
    run(QUICK)
    clean = Path("out.csv").read_text()
    Path("data.csv").write_text(Path("data.csv").read_text() + "Total,400,400,400\n")
    assert "row 152." in run(QUICK).err
    assert Path("out.csv").read_text() == clean + "Total,400,400,400,,\n"


@pytest.mark.parametrize("n_labeled", [N_LABELED, N - 20])
def test_a_labelers_comments_are_no_feature(run, table, n_labeled):
    table["kind"] = np.where(np.arange(N) < n_labeled, TRUTH, "")
    table.assign(comment=table["kind"].str.upper()).to_csv("data.csv", index=False)
    summary = run(f"{QUICK} --method mssksc --json").json
    assert summary["set_aside"]["comment"] == "gives the label away"
    assert "Set aside 'comment'" in summary["notes"][0]
    table.to_csv("source.csv", index=False)
    for command in ("stream data.csv --warm-up 150", "adapt source.csv data.csv --key id"):
        assert "comment" not in run(f"{command} -t kind -o out.csv --json").json["columns"]


def test_min_confidence_leaves_doubtful_rows_blank(run, table):
    table.loc[N - 1, ["x", "y", "z"]] = ["4", "4", "0"]
    table.to_csv("data.csv", index=False)
    summary = run(f"{QUICK} --method mssksc --min-confidence 0.8 --json").json
    out = read("out.csv")
    is_blank = out["kind_predicted"] == ""
    assert is_blank.iloc[-1]
    assert list(is_blank) == list(out["kind_confidence"].astype(float) < 0.8)
    assert summary["coverage"] == pytest.approx(1 - is_blank[N_LABELED:].mean())


def test_options_reach_the_model(run, table):
    shares = "--class-share ant=0.5 --class-share bee=25% --class-share CAT=0.25"
    options = f"--class-weight balanced {shares} --use x,y,id --ignore y --column id=number"
    assert run(f"{QUICK} {options} --model m.skm --json").json["columns"] == {
        "id": "number",
        "x": "number",
    }
    model = sk.load("m.skm")
    assert model.class_weight == "balanced"
    assert model.class_shares == {"ant": 0.5, "bee": 0.25, "cat": 0.25}


def test_the_loop_from_no_labels(run, table):
    table.drop(columns="kind").to_csv("data.csv", index=False)
    assert "no column 'label' yet" in run("suggest data.csv -t label -n 6 -o first.csv").err
    run("suggest data.csv -n 12 -t label --labels first.csv --audit -o second.csv")
    for name in ("first.csv", "second.csv"):
        batch = pd.read_csv(name)  # which drops the zeros of 007, as a spreadsheet does
        batch.assign(label=TRUTH[batch["id"]])[::-1].to_csv(name, index=False)
    assert "may hold your labels" in run("suggest data.csv -o first.csv").error
    command = "label data.csv -t label --labels first.csv --labels second.csv -o out.csv --json"
    summary = run(command).json
    assert (summary["labeled"], summary["estimate"]["n_tested"]) == (18, 12)
    assert (read("out.csv")["label_predicted"] == TRUTH).mean() > 0.95
    read("data.csv")[::-1].to_csv("data.csv", index=False)
    assert run(command).json["labeled"] == 18
    assert (read("out.csv")["label_predicted"] == TRUTH[::-1]).mean() > 0.95


def test_suggest_prints_unlabeled_rows_with_their_numbers(run, table):
    result = run("suggest data.csv -t kind -n 5 --class BEE")
    Path("batch.csv").write_text(result.out)
    batch = read("batch.csv")
    rows = batch["source_row"].astype(int) - 2
    assert batch[list(table)].equals(table.iloc[rows].reset_index(drop=True))
    assert (rows >= N_LABELED).all()
    assert (TRUTH[rows] == "bee").sum() >= 4


def test_labels_by_identifier(run, table):
    Path("more.csv").write_text("id,kind\n100,Bee\n")
    assert run(f"{QUICK} --method mssksc --labels more.csv --json").json["labels"]["bee"] == 11
    for content, message in [("000,bee", "'ant' in the table"), ("999,bee", "does not have")]:
        Path("more.csv").write_text(f"id,kind\n{content}\n")
        assert message in run(f"{QUICK} --labels more.csv").error


def test_a_batch_follows_rows_with_long_identifiers(run, table):
    table.assign(id=range(7_000_000, 7_000_000 + N))[1:].to_csv("data.csv", index=False)
    Path("more.csv").write_text("id,kind,source_row\n7000100,dog,102\n")
    run(f"{QUICK} --labels more.csv")
    assert read("out.csv").set_index("id").loc["7000100", "kind_predicted"] == "dog"


def test_the_decimal_mark_holds_for_batches_too(run):
    Path("data.csv").write_text("x;kind\n1,000;a\n1,100;\n5,000;\n")
    Path("more.csv").write_text("x;kind;source_row\n5,000;b;4\n")
    assert run(f"{QUICK} --labels more.csv --decimal , --json").json["labeled"] == 2


def test_suggest_notes_a_misspelled_target(run, table):
    assert "Did you mean 'kind'" in run("suggest data.csv -t knd --audit").err


def test_a_file_larger_than_memory_is_labeled_in_chunks(run, table, monkeypatch):
    table.assign(n=range(N)).to_csv("data.csv", index=False)
    Path("more.csv").write_text("source_row,kind\n151,cat\n")
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 1000)
    hold_at_most(monkeypatch, 100)
    command = "label data.csv -t kind -o out.csv --method mssksc --labels more.csv --json"
    assert "--same-order" in run(command).error
    summary = run(f"{command} --same-order").json
    out = read("out.csv")
    assert (summary["labeled"], list(summary["set_aside"])) == (N_LABELED + 1, ["id", "n"])
    table.loc[149, "kind"] = "cat"
    assert out[list(table)].equals(table)
    assert (out["kind_predicted"] == TRUTH).mean() > 0.95
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "more.csv", "out.csv"]


def test_predict_reads_and_writes_a_code_page(run):
    towns = pd.DataFrame({"town": ["Coruña", "Lugo"] * 20, "kind": ["a", "b"] * 5 + [None] * 30})
    towns.to_csv("data.csv", index=False)
    run(f"{QUICK} --model m.skm")
    towns[["town"]].to_csv("new.csv", index=False, encoding="cp1252")
    assert run("predict m.skm new.csv --json").json["predicted"] == {"a": 20, "b": 20}
    assert "Coruña,a," in Path("new_labeled.csv").read_text("cp1252")


def test_predict_stops_at_a_changed_column_unless_told(run, table):
    run(f"{QUICK} --model m.skm")
    table.assign(shop=table["shop"].str[0]).to_csv("new.csv", index=False)
    assert "--no-check-columns" in run("predict m.skm new.csv").error
    assert run("predict m.skm new.csv --no-check-columns --json").json["rows"] == N


def test_predict_with_a_model_fitted_on_an_array(run, table):
    sk.save(sk.MSSKSC().fit(table[[*"xyz"]].to_numpy(float), list(table["kind"])), "m.skm")
    table[[*"xyz"]].to_csv("new.csv", index=False)
    run("predict m.skm new.csv -o out.csv")
    assert (read("out.csv")["label_predicted"] == TRUTH).mean() > 0.95


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("label absent.csv -t kind", "no file absent.csv"),
        ("label data.csv", "Missing option"),
        ("label data.csv -t knd", "Did you mean 'kind'"),
        ("label data.csv -t x", "continuous"),
        ("label data.csv -t kind --unlabeled ant --unlabeled bee", "only the label 'cat'"),
        ("label data.csv -t kind -o ./data.csv", "is an input"),
        ("label data.csv -t kind --model data.csv", "is an input"),
        ("label data.csv -t kind -o a.csv --model a.csv", "same name"),
        ("label data.csv -t kind -o no/out.csv", "create the folder"),
        ("label data.csv -t kind -o out.json", "end its name in"),
        ("label data.csv -t kind --class-weight dog=2", "is labeled 'dog'"),
        ("label data.csv -t kind --class-weight ant=much", "positive number"),
        ("label data.csv -t kind --method mssksc --novelty", "need --method auto"),
        ("label data.csv -t kind --column x", "NAME=VALUE"),
        ("label data.csv -t kind --encoding klingon", "no encoding"),
        ("suggest data.csv -t shop", "nothing is left"),
        ("predict data.csv data.csv", "not a semikernel model"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, table, command, message):
    assert message in run(command).error
    assert [path.name for path in Path().iterdir()] == ["data.csv"]
    assert read("data.csv").equals(table)


def test_replacing_needs_asking(run, table):
    Path("data_labeled.csv").write_text("mine")
    assert "exists already" in run("label data.csv -t kind").error
    assert run("label data.csv -t kind -o data.csv --overwrite --no-estimate").status == 0
    assert read("data.csv")[list(table)].equals(table)


def test_a_label_cannot_steer_the_terminal(run, table):
    table.replace("ant", "\x1b[2J[red]").to_csv("data.csv", index=False)
    assert "\\x1b[2J[red] (10)" in run(f"{QUICK} --method mssksc").out
