"""Nothing is lost or garbled on the way out."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semikernel as sk
from semikernel.io.tables.formats import excel

TRUTH = np.array(["ant", "bee"] * 20)


@pytest.fixture(autouse=True)
def table(run):
    x = np.random.default_rng(0).normal(9 * (TRUTH == "ant")).round(3)
    table = pd.DataFrame({"x": x, "kind": pd.Series(TRUTH[:8]).reindex(range(40))})
    table.to_csv("data.csv", index=False)
    return table


@pytest.mark.parametrize("command", ["label", "cluster -k 2"])
@pytest.mark.parametrize("locked", ["out.csv", "m.skm"])
def test_a_locked_output_costs_no_result(run, monkeypatch, command, locked):
    Path(locked).write_text("open elsewhere")
    replace = Path.replace

    def as_on_windows(path, target):
        if Path(target).name == locked:
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    message = run(f"{command} data.csv -t kind -o out.csv --model m.skm").error
    names = {"out.csv": "out.csv", "m.skm": "m.skm", locked: locked.replace(".", " (2).")}
    assert names[locked] in message
    result = pd.read_csv(names["out.csv"])
    assert list(sk.load(names["m.skm"]).predict(result)) == list(result.iloc[:, 2])
    assert Path(locked).read_text() == "open elsewhere"


@pytest.mark.parametrize("command", ["label", "label --method mssksc", "cluster"])
def test_too_many_rows_for_excel_are_refused_before_the_fit(run, monkeypatch, command):
    monkeypatch.setattr(excel, "MAX_ROWS", 30)
    for estimator in (sk.SemiKernelClassifier, sk.MSSKSC, sk.MSSKSCClustering):
        monkeypatch.setattr(estimator, "fit", None)
    assert "Excel holds" in run(f"{command} data.csv -t kind -o out.xlsx").error


@pytest.mark.parametrize("command", ["label --no-estimate --probabilities", "suggest -n 32"])
def test_someone_elses_columns_survive(run, table, command):
    theirs = {"kind_predicted": "vendor", "kind_probability_note": "keep me", "source_row": "r"}
    table.assign(**theirs).to_csv("data.csv", index=False)
    run(f"{command} data.csv -t kind -o out.csv")
    out = pd.read_csv("out.csv")
    assert out.iloc[:, 2:5].drop_duplicates().to_numpy().tolist() == [list(theirs.values())]
    assert set(out["kind_predicted"]) == {"ant", "bee"}


def test_escape_codes_in_a_batch_reach_the_terminal_as_text(run, table, monkeypatch):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    table.assign(**{"\x1b]0;title\x07": "\x1b[2J"}).to_csv("data.csv", index=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := Terminal()))
    result = run("suggest data.csv -t kind -n 3")
    assert screen.getvalue().count(rb"\x1b") == 4
    assert "\x1b" not in screen.getvalue().decode() + result.err


def test_a_folder_of_parquet_files_is_a_table(run, table):
    Path("parts").mkdir()
    for start in (0, 20):
        table[start : start + 20].to_parquet(f"parts/{start}.parquet", index=False)
    assert "--target" in run("label parts").error
    assert run("label parts -t kind --model m.skm --no-estimate").status == 0
    assert run("predict m.skm parts -o new.parquet").status == 0
    for name in ("parts_labeled.parquet", "new.parquet"):
        assert list(pd.read_parquet(name)["kind_predicted"]) == list(TRUTH)


@pytest.mark.parametrize("command", ["label", "label --method mssksc", "suggest"])
def test_a_placeholder_is_not_taken_for_a_class(run, table, command):
    table.fillna("todo").to_csv("data.csv", index=False)
    assert "--unlabeled todo" in run(f"{command} data.csv -t kind -o out.csv").error
