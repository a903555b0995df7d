"""Real tables through the command line: accuracy with 100 labels, and the cost of reading them."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import generate, load, print_table, run, timed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from semikernel.cli import main
from semikernel.encoding import ScaledTableEncoder, TableEncoder
from semikernel.io.tables import read_table, write_table

TARGETS = {"adult": "income", "sms_spam": "label"}
N_LABELS, BATCH = 100, 20


def read_set(folder, name):
    table = pd.read_csv(folder / f"{name}.csv.gz", dtype=str, keep_default_na=False)
    return table, table.pop(TARGETS[name]).to_numpy(str)


def random_rows(table, truth, seed):
    return np.random.default_rng(seed).choice(len(table), N_LABELS, replace=False)


def command(name, table, truth, labeled, *options):
    """Run a command on a file with these labels; return its summary and its output."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        labels = np.where(np.isin(np.arange(len(truth)), labeled), truth, "")
        table.assign(y=labels).to_csv("in.csv", index=False)
        with contextlib.redirect_stdout(io.StringIO()) as out:
            try:
                main([name, "in.csv", "--target", "y", "-o", "out.csv", "--json", *options])
            except SystemExit as stop:
                if stop.code:
                    raise
        return json.loads(out.getvalue()), pd.read_csv("out.csv", dtype=str)


def scores(truth, predicted, labeled):
    """Accuracy and balanced accuracy on the unlabeled rows."""
    pair = np.delete(truth, labeled), np.delete(predicted, labeled)
    return accuracy_score(*pair), balanced_accuracy_score(*pair)


def ours(table, truth, labeled):
    """Accuracy with the defaults, and balanced accuracy with balanced weights."""
    plain, balanced = (
        command("label", table, truth, labeled, "--no-estimate", *options)[1]["y_predicted"]
        for options in ([], ["--class-weight", "balanced"])
    )
    return scores(truth, plain.to_numpy(str), labeled)[0], scores(
        truth, balanced.to_numpy(str), labeled
    )[1]


def baseline(table, truth, draws):
    """Logistic regression on the same features, each measure at its best setting in hindsight."""
    X = ScaledTableEncoder().fit_transform(table)
    models = [
        LogisticRegression(C=C, class_weight=weight, max_iter=1000)
        for C in (0.1, 1, 10, 100)
        for weight in (None, "balanced")
    ]
    results = [[scores(truth, m.fit(X[d], truth[d]).predict(X), d) for d in draws] for m in models]
    return np.mean(results, axis=1).max(axis=0)


def suggested_rows(table, truth, seed):
    labeled = []
    while len(labeled) < N_LABELS:
        summary, _ = command("suggest", table, truth, labeled, f"-n{BATCH}", f"--seed={seed}")
        labeled += [number - 2 for number in summary["suggested"]]  # the header is row 1
    return np.array(labeled)


def _print_accuracy(options, cases, choose_rows, with_baseline=True):
    def rows():
        for name, table, truth in cases:
            draws = [choose_rows(table, truth, seed) for seed in range(options.seeds)]
            yield name, "label", *np.mean([ours(table, truth, d) for d in draws], axis=0)
            if with_baseline:
                yield name, "logistic regression", *baseline(table, truth, draws)

    print_table(["Table", "Method", "Accuracy", "Balanced accuracy"], rows())


def random(options):
    cases = ((name, *read_set(options.data, name)) for name in TARGETS)
    _print_accuracy(options, cases, random_rows)


def irrelevant(options):
    """The texts beside the 14 columns of unrelated rows of adult."""
    table, truth = read_set(options.data, "sms_spam")
    noise = read_set(options.data, "adult")[0].sample(len(table), random_state=0, ignore_index=True)
    cases = [("sms_spam + 14 columns", table.join(noise), truth)]
    _print_accuracy(options, cases, random_rows)


def suggested(options):
    cases = ((name, *read_set(options.data, name)) for name in TARGETS)
    _print_accuracy(options, cases, suggested_rows, with_baseline=False)


def _large_files(options, folder):
    for name, (X, y) in {
        "mnist": load(options.data, "mnist"),
        "generated": generate(10**6),
    }.items():
        path = Path(folder, f"{name}.csv")
        frame = pd.DataFrame(X.round(5)).add_prefix("x")
        frame["y"] = pd.Series(y[:N_LABELS], dtype="Int64")
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path)
        yield path


def _stages(path):
    out = path.with_name("out.csv")
    reading, table = timed(lambda: read_table(path))
    encoding, _ = timed(lambda: TableEncoder().fit_transform(table.features("y")))
    writing, _ = timed(lambda: write_table(out, table, {"y_confidence": np.ones(len(table))}))
    pandas_reading, frame = timed(lambda: pd.read_csv(path), 1)
    pandas_writing, _ = timed(lambda: frame.to_csv(out, index=False), 1)
    return (
        f"{len(frame):,} × {frame.shape[1] - 1}",
        reading,
        encoding,
        writing,
        pandas_reading,
        pandas_writing,
    )


def stages(options):
    header = ["CSV", "Read (s)", "Encode", "Write", "pandas read_csv", "pandas to_csv"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, map(_stages, _large_files(options, folder)))


def commands(options):
    """Whole processes, start-up included."""

    def seconds(line):
        arguments = [sys.executable, "-m", "semikernel", *line.split()]
        return timed(
            lambda: subprocess.run(arguments, cwd=folder, check=True, capture_output=True), 1
        )[0]

    lines = [
        "--help",
        "label {} -t y -o out.csv --model m.skm",
        "label {} -t y -o out.csv --no-estimate",
        "label {} -t y -o out.csv --no-estimate --method mssksc",
        "predict m.skm {} -o out.csv",
        "suggest {} -t y",
    ]
    with tempfile.TemporaryDirectory() as folder:
        names = [path.name for path in _large_files(options, folder)]
        times = [[seconds(line.format(name)) for line in lines] for name in names]
    print_table(
        ["Command (s)", *names], zip([line.format("FILE") for line in lines], *times, strict=True)
    )


if __name__ == "__main__":
    run(
        __doc__,
        *(random, irrelevant, suggested, stages, commands),
        configure=lambda parser: parser.add_argument("--seeds", type=int, default=5),
    )
