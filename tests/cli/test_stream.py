import io
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contracts.samples import blobs

import semikernel as sk

COMMAND = [sys.executable, "-c", "from semikernel.cli import main; main()", "stream"]


def table(n, seed=0):
    """The first 100 rows and every tenth are labeled."""
    X, y, _ = blobs(n, spread=1.5, seed=seed)
    truth, rows = np.array(["ash", "birch", "cedar"])[y], np.arange(n)
    labels = np.where((rows < 100) | (rows % 10 == 0), truth, "")
    return pd.DataFrame(X.round(3), columns=list("abcd")).assign(tree=labels), truth


def test_labels_rows_and_leaves_a_model_for_predict(run):
    rows, truth = table(550)
    rows.to_csv("in.csv", index=False)
    result = run("stream in.csv -t tree --model m.skm")
    labeled = pd.read_csv(io.StringIO(result.out))
    assert list(labeled) == [*rows, "tree_predicted", "tree_confidence"]
    assert np.mean(labeled.tree_predicted == truth) > 0.98
    assert "on 45 labels" in result.err
    assert run("predict m.skm in.csv -o out.csv").status == 0
    assert np.mean(pd.read_csv("out.csv").tree_predicted == truth) > 0.98


def test_late_labels_late_columns_and_new_clusters(run):
    noise = np.random.default_rng(0).normal(size=700).round(3)
    rows = pd.DataFrame({"x": noise, "late": 0, "y": None})
    rows.loc[100:, "x"] += 20 * (np.arange(600) % 2)
    rows.loc[100:119, "y"] = ["low", "high"] * 10
    rows.loc[300:, "late"] = 5
    rows.loc[500, "y"] = "other"
    rows.to_csv("in.csv", index=False)
    assert run("stream in.csv -t y -o out.csv --new-clusters").status == 0
    labeled = pd.read_csv("out.csv")
    assert labeled.y_predicted[:100].isna().all()
    assert labeled.y_predicted[200:300].tolist() == ["low", "high"] * 50
    assert labeled.y_new_cluster[:300].isna().all()
    assert labeled.y_new_cluster[400:500].nunique() == 2
    assert (labeled.y_predicted[600::2] == "other").all()


def test_a_killed_run_resumes_to_the_same_result(run):
    table(3000)[0].to_csv("in.csv", index=False)
    options = "in.csv -t tree --batch-size 20 --checkpoint-every"
    assert run(f"stream {options} 9 -o whole.csv --model whole.skm").status == 0
    again = f"{options} 0.02 -o out.csv --model m.skm"
    with subprocess.Popen([*COMMAND, *again.split()]) as process:
        while not (Path("m.skm").exists() and Path("out.csv").stat().st_size > 20_000):
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    with Path("out.csv").open("a") as output:
        output.write("1.5,2")  # a row that the kill cut short
    assert 0 < run(f"stream {again} --json").json["skipped"] < 3000
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert (sk.load("m.skm").ridge_.alpha_ == sk.load("whole.skm").ridge_.alpha_).all()


def test_a_pipe_is_answered_as_rows_come_and_saved_on_ctrl_c(tmp_path):
    lines = table(103)[0].to_csv(index=False).encode().splitlines(keepends=True)
    options = ["-", "-t", "tree", "--batch-size", "1", "--model", tmp_path / "m.skm"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, *options], **pipes) as process:
        for part in (lines[:101], lines[101:102], lines[102:103]):
            process.stdin.write(b"".join(part))
            assert all(process.stdout.readline().startswith(line.strip()) for line in part)
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        assert process.wait() != 0
    assert sk.load(tmp_path / "m.skm").n_rows_seen_ == 102


def test_a_grown_file_and_a_new_file_go_on_in_one_output(run):
    rows, line = table(400)[0], "-t tree -o out.csv --model m.skm --json"
    rows[:250].to_csv("in.csv", index=False)
    run(f"stream in.csv {line}")
    assert run(f"stream in.csv {line}").json["rows"] == 0
    rows.to_csv("in.csv", index=False)
    assert run(f"stream in.csv {line}").json["rows"] == 150
    table(120, seed=1)[0].to_csv("next.csv", index=False)
    assert "count as new" in run(f"stream next.csv {line}").err
    assert len(pd.read_csv("out.csv")) == sk.load("m.skm").n_rows_seen_ == 520


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-t tree -o in.csv", "is the input"),
        ("-t tree -o out.parquet", "row by row"),
        ("-t trees -o out.csv", "trees"),
        ("-t a --model m.skm", "predicts 'tree'"),
        ("-t tree --model other.skm", "no checkpoint"),
        ("-t tree --model m.skm -o out.csv --new-clusters", "other columns"),
        ("-t tree --model m.skm -o own.csv", "would lose"),
    ],
)
def test_bad_requests_change_no_file(run, tmp_path, arguments, message):
    rows = table(200)[0]
    rows[:100].to_csv("in.csv", index=False)
    run("stream in.csv -t tree -o out.csv --model m.skm")
    for name in ("in.csv", "own.csv"):
        rows.to_csv(name, index=False)
    sk.save(sk.MSSKSC(), "other.skm")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(f"stream in.csv {arguments}").error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
