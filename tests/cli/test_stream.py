import io
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contracts.samples import blobs

import semikernel as sk

MAIN = "from semikernel.cli import main; main()"
COMMAND = [sys.executable, "-c", MAIN, "stream"]
#: Makes the process kill itself in the middle of a row, once it has written 1,000.
DYING = """
import os, signal
from semikernel.io.tables import TextWriter
write = TextWriter.write
def dying(self, table, added):
    if table.row_numbers[0] > 1000:
        os.write(self.file.fileno(), b"1.5,2")
        os.kill(os.getpid(), signal.SIGKILL)
    write(self, table, added)
TextWriter.write = dying
"""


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
    table(1500)[0].to_csv("in.csv", index=False)
    options = "in.csv -t tree --batch-size 20 --checkpoint-every"
    assert run(f"stream {options} 9 -o whole.csv --model whole.skm").status == 0
    again = f"{options} 1000 -o out.csv --model m.skm"
    process = subprocess.run([sys.executable, "-c", DYING + MAIN, "stream", *again.split()])
    assert process.returncode == -signal.SIGKILL
    assert run(f"stream {again} --json").json["skipped"] == 100
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert (sk.load("m.skm").ridge_.alpha_ == sk.load("whole.skm").ridge_.alpha_).all()


def test_a_pipe_is_answered_as_rows_come_locked_and_saved_on_ctrl_c(run, tmp_path):
    lines = table(103)[0].to_csv(index=False).encode().splitlines(keepends=True)
    options = [
        "-",
        "-t",
        "tree",
        "--batch-size",
        "1",
        "--model",
        "m.skm",
        "--checkpoint-every",
        "1000",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, *options], **pipes) as process:
        for part in (lines[:101], lines[101:102], lines[102:103]):
            process.stdin.write(b"".join(part))
            assert all(process.stdout.readline().startswith(line.strip()) for line in part)
        assert "Another stream" in run("stream other.csv -t tree --model m.skm").error
        process.send_signal(signal.SIGTERM)
        assert process.wait() != 0
    assert sk.load(tmp_path / "m.skm").n_rows_seen_ == 102


def test_a_second_stream_on_one_output_stops(run):
    table(200)[0].to_csv("in.csv", index=False)
    os.mkfifo("pipe")
    with subprocess.Popen([*COMMAND, "pipe", "-t", "tree", "-o", "out.csv"]) as process:
        with Path("pipe").open("wb") as pipe:  # waits until the first has begun to read
            assert (
                "Another stream is writing out.csv" in run("stream in.csv -t tree -o out.csv").error
            )
            pipe.write(Path("in.csv").read_bytes())
        assert process.wait() == 0
    assert len(pd.read_csv("out.csv")) == 200
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv", "pipe"]


@pytest.mark.parametrize("levels", [("run", "stop"), (0, 3.5), (None, 2)])
def test_a_column_that_is_constant_at_first_is_used_once_it_varies(run, levels):
    random, rows = np.random.default_rng(0), np.arange(1000)
    is_odd = (random.random(1000) < 0.4) & (rows >= 200)
    truth = np.where(is_odd, "fault", "fine")
    noise, status = random.normal(size=1000).round(2), np.array(levels)[is_odd.astype(int)]
    columns = {"status": status, "x": noise, "kind": np.where(rows % 10 == 0, truth, "")}
    pd.DataFrame(columns).to_csv("in.csv", index=False)
    assert run("stream in.csv -t kind -o out.csv").status == 0
    assert np.mean(pd.read_csv("out.csv").kind_predicted[400:] == truth[400:]) > 0.98


def test_signed_classes_are_written_as_they_came(run):
    rows, truth = table(300)
    names = {"ash": "-ve", "birch": "+ve", "cedar": "@home"}
    rows.replace(names).to_csv("in.csv", index=False)
    assert run("stream in.csv -t tree -o out.csv").status == 0
    assert np.mean(pd.read_csv("out.csv").tree_predicted == pd.Series(truth).map(names)) > 0.98


def test_escape_codes_reach_a_terminal_as_text(run, monkeypatch):
    table(20)[0].replace({"ash": "\x1b[2Jash"}).to_csv("in.csv", index=False)
    ours, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as screen, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", screen)
        summary = run("stream in.csv -t tree").err
        shown = os.read(ours, 10_000).decode()
    os.close(ours)
    assert r"\x1b[2Jash" in shown
    assert "\x1b" not in shown + summary


def test_embedded_texts_are_labeled_by_meaning_also_after_a_resume(run, monkeypatch):
    monkeypatch.setenv("SEMIKERNEL_CACHE", "cache")
    words = (
        "dog car cat bus horse truck cow van puppy taxi kitten jeep lamb tractor rabbit limousine"
    )
    truth = ["animal", "vehicle"] * 8
    rows = pd.DataFrame({"note": [f"we saw a {word} today" for word in words.split()]})
    rows.assign(kind=truth)[:8].to_csv("day1.csv", index=False)
    rows.assign(kind=None)[8:].to_csv("day2.csv", index=False)
    line = "-t kind -o out.csv --model m.skm"
    assert run(f"stream day1.csv {line} --embed --column note=text").status == 0
    assert run(f"stream day2.csv {line}").status == 0
    assert pd.read_csv("out.csv").kind_predicted.tolist() == truth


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
